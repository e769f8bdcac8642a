"""The specimen that trial results of `general` are stored on."""

from dataclasses import replace

import numpy as np

from concrete_lab.data.inputs.prediction_inputs import PredictionInputs
from concrete_lab.errors import InputError
from concrete_lab.models.estimators.general.inputs import get_specimen_factor
from concrete_lab.saved_model.general_state import SPECIMEN_SHAPES, UNSPECIFIED_BASIS, GeneralState
from concrete_lab.utils.text import format_count

SPECIMEN_NOTE = (
    f"Cubes are {get_specimen_factor('cube'):g} times as strong as the unspecified specimen, and cylinders "
    f"{get_specimen_factor('cylinder'):g} times. State `specimen` for figures on one of them."
)


def convert_to_trial_specimen(inputs: PredictionInputs, state: GeneralState) -> PredictionInputs:
    """Return the measured `inputs`, which were read with `state.recipe`, on the laboratory's specimen.

    That is the specimen of the stored results, or else the most frequent one in `inputs`.
    """
    rows, read_factor = inputs.dataset, get_specimen_factor(state.specimen)
    counts = {
        shape: int(
            np.isclose(inputs.context.specimen_factors, read_factor / get_specimen_factor(shape)).sum()
        )
        for shape in SPECIMEN_SHAPES
    }
    if not any(counts.values()):
        return inputs
    if sum(counts.values()) < (inputs.context.reasons == "").sum():
        raise InputError("Only some trial results state cube or cylinder. State the specimen of every row.")
    basis = max(counts, key=counts.__getitem__) if state.basis == UNSPECIFIED_BASIS else state.basis
    notes = [
        f"Converted {format_count(count, f'{shape} result')} to {basis} strength, with the factor "
        f"{get_specimen_factor(basis) / get_specimen_factor(shape):.3g}."
        for shape, count in counts.items()
        if count and shape != basis
    ]
    metadata = replace(rows.metadata, basis=basis, notes=(*rows.metadata.notes, *notes))
    target = np.round(rows.target * get_specimen_factor(basis) / read_factor, 9)
    return inputs._replace(dataset=replace(rows, target=target, metadata=metadata))
