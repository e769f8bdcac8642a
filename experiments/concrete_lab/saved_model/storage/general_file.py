"""The content of a model file of `general`: its pretrained state and any trial results."""

import json
from dataclasses import dataclass
from typing import Any

import numpy as np
from pydantic import TypeAdapter

from concrete_lab.data.dataset import ObservedColumn
from concrete_lab.models.estimators.monotone.state import decode_state, encode_state
from concrete_lab.saved_model.general_state import (
    COLUMNS,
    GENERAL_MODEL_NAME,
    SPECIMEN_SHAPES,
    GeneralState,
)
from concrete_lab.saved_model.storage.model_file import (
    ModelFile,
    build_archive,
    open_archive,
    read_member,
    require,
)
from concrete_lab.utils.array_types import FloatArray

STATE_MEMBER = "general.json"
MAX_STATE_BYTES = 100_000_000
CHECK_STRIDE = 16  # every such centroid has a check prediction


@dataclass(frozen=True, eq=False)
class _StoredState:
    state: GeneralState
    check_bounds: FloatArray  # detects a release that interprets `state` differently


def serialize_general_state(state: GeneralState, summary: dict[str, Any]) -> bytes:
    content = json.dumps(encode_state(_StoredState(state, _compute_check_bounds(state))))
    header = {"kind": GENERAL_MODEL_NAME, "lab": state.lab, "summary": summary}
    return build_archive(header, {STATE_MEMBER: content.encode()})


def is_general_file(file: ModelFile) -> bool:
    with open_archive(file) as (header, _):
        return bool(header.get("kind") == GENERAL_MODEL_NAME)


def deserialize_general_state(file: ModelFile) -> tuple[GeneralState, float]:
    """Return the state, and the largest change of its check predictions since it was saved, in MPa."""
    with open_archive(file) as (_, archive):
        stored = decode_state(_StoredState, json.loads(read_member(archive, STATE_MEMBER, MAX_STATE_BYTES)))
        state, trials = stored.state, stored.state.trials
        row_count = len(trials.strength)
        require(
            (trials.values.shape, trials.row_numbers.shape) == ((row_count, len(COLUMNS)), (row_count,)),
            "the trial arrays differ in shape",
        )
        require(
            isinstance(state.lab, str) if row_count else state.lab is None, "lab does not match the trials"
        )
        require(state.specimen in (None, *SPECIMEN_SHAPES), "unknown specimen")
        require(set(state.data.column_names) < set(state.pretrained.domain.names), "incomplete domain")
        if state.conditions:
            TypeAdapter(tuple[ObservedColumn, ...]).validate_python(encode_state(state.conditions))
        drift = float(np.abs(_compute_check_bounds(state) - stored.check_bounds).max())
        require(np.isfinite(drift), "non-finite prediction")
        return state, drift


def _compute_check_bounds(state: GeneralState) -> FloatArray:
    mixes = state.centroids.take(np.arange(0, len(state.centroids), CHECK_STRIDE))
    return np.array(state.estimator.predict_interval(mixes))
