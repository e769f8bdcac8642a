"""The fitted state in a model file: a JSON document, and the bytes of the arrays that it describes."""

import io
import json
import math
import zipfile
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from concrete_lab.config.schema.experiment import ExperimentConfig
from concrete_lab.data.dataset import Dataset
from concrete_lab.models.base import ModelSpec
from concrete_lab.models.estimators.monotone.state import decode_state, encode_state
from concrete_lab.models.pipeline import FittedModel, FittedPreprocessor, Predictor
from concrete_lab.models.portable import PortableModel
from concrete_lab.models.registry import get_model_type
from concrete_lab.saved_model.storage.model_file import read_member, require
from concrete_lab.utils.files import compute_checksum

DOCUMENT_MEMBER, ARRAYS_MEMBER = "fitted.json", "fitted.bin"
MAX_MEMBER_BYTES = {DOCUMENT_MEMBER: 20_000_000, ARRAYS_MEMBER: 150_000_000}
SAMPLE_ROW_COUNT = 500  # training rows on which a conversion is verified


def convert_to_portable(pipeline: Predictor, data: Dataset) -> FittedModel | None:
    """Return the equivalent of `pipeline`, fitted to `data`, that a file can store; None if there is none."""
    if not isinstance(pipeline, FittedModel) or pipeline.spec.type.get_portable_class is None:
        return None
    sample = pipeline.preprocessor.transform(
        data.take(np.arange(0, len(data), 1 + len(data) // SAMPLE_ROW_COUNT))
    )
    model = pipeline.spec.type.get_portable_class().from_fitted(pipeline.spec, pipeline.model, sample)
    if model is None:
        return None
    members = encode_fitted_model(portable := replace(pipeline, model=model))
    return portable if all(len(members[name]) <= MAX_MEMBER_BYTES[name] for name in members) else None


def encode_fitted_model(fitted: FittedModel) -> dict[str, bytes]:
    """Return the archive members of a result of `convert_to_portable`."""
    assert isinstance(fitted.model, PortableModel)
    buffer = io.BytesIO()

    def write_array(array: NDArray[Any]) -> dict[str, Any]:
        buffer.write(array.astype(array.dtype.newbyteorder("<"), copy=False).tobytes())
        return {"dtype": array.dtype.name, "shape": array.shape}

    document = [encode_state(part, write_array) for part in (fitted.preprocessor, fitted.model.state)]
    return {DOCUMENT_MEMBER: json.dumps(document).encode() + b"\n", ARRAYS_MEMBER: buffer.getvalue()}


def read_fitted_model(
    archive: zipfile.ZipFile, checksums: dict[str, str], config: ExperimentConfig, model_name: str
) -> FittedModel:
    """Return the stored model. Errors are those that `open_archive` reports as a corrupt file."""
    members = {name: read_member(archive, name, limit) for name, limit in MAX_MEMBER_BYTES.items()}
    for name, content in members.items():
        require(compute_checksum(content) == checksums.get(name), f"{name} does not match its checksum")
    model_config = config.models[model_name]
    spec = ModelSpec(get_model_type(model_config.type), model_config.params, config.seed)
    if spec.type.get_portable_class is None:
        raise ValueError(f"the type {spec.type.name} has no stored state")
    model = spec.type.get_portable_class()(spec)
    read_array = partial(_read_array, io.BytesIO(members[ARRAYS_MEMBER]))
    preprocessor_document, model_document = json.loads(members[DOCUMENT_MEMBER])
    preprocessor = decode_state(FittedPreprocessor, preprocessor_document, read_array)
    model.state = decode_state(model.state_class, model_document, read_array)
    model.check_state()
    return FittedModel(spec, preprocessor, model)


def _read_array(buffer: io.BytesIO, description: dict[str, Any]) -> NDArray[Any]:
    """Read the next array, so that all arrays together are no larger than `buffer`."""
    dtype, shape = np.dtype(description["dtype"]), description["shape"]
    is_valid = all(type(size) is int and 0 <= size <= MAX_MEMBER_BYTES[ARRAYS_MEMBER] for size in shape)
    require(is_valid and len(shape) <= 2, f"invalid array shape {shape}")
    content = buffer.read(math.prod(shape) * dtype.itemsize)
    return np.frombuffer(content, dtype.newbyteorder("<")).astype(dtype).reshape(shape)
