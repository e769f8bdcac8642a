"""Saved models of format 2 must give their stored predictions in every later release, without a refit.

Never regenerate the files in this directory: they represent the files that users have. They come from a
synthetic table. A failure means that the fitted state or its interpretation changed, which needs a new
format version.
"""

import json
from pathlib import Path

import pytest
from numpy.testing import assert_allclose

from concrete_lab import load_model

DIRECTORY = Path(__file__).parent
EXPECTED = json.loads((DIRECTORY / "expected.json").read_text())


@pytest.mark.parametrize("name", EXPECTED["predictions"])
def test_load_model_opens_format_2(name, empty_cache):
    model = load_model(DIRECTORY / "models" / f"{name}.concrete", pytest.fail)
    assert_allclose(model.predict(EXPECTED["mixes"]).predicted, EXPECTED["predictions"][name], rtol=1e-4)
