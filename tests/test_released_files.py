"""A file that a release saved opens in every later one. Never write these again; add files for a new version."""

import json
from pathlib import Path

import pytest

import bornlm

FOLDER = Path(__file__).parent / "released"


@pytest.mark.parametrize(("name", "logprobs"), list(json.loads((FOLDER / "logprobs.json").read_text()).items()))
def test_a_language_model_scores_as_it_did(name, logprobs):
    model = bornlm.load(FOLDER / f"{name}.safetensors")
    assert model.logprob(["abb", "", "baz"]) == pytest.approx(logprobs, abs=1e-4)
    assert (model.unitaries is not None) == name.endswith("paper")
    assert model.training["sequences"] == 15


@pytest.mark.parametrize("name", ["1-rewrite-routed", "1-rewrite-paper"])
def test_a_transducer_rewrites_as_it_did(name):
    assert bornlm.rewrite.load(FOLDER / f"{name}.safetensors").apply(["a b", "b c"]) == ["b a", "c b"]
