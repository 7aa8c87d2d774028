"""What a model is, as plain data."""

from copy import deepcopy
from math import isfinite
from typing import Any

import numpy as np

from bornlm.errors import TooLargeError, yes_or_no
from bornlm.model import LanguageModel
from bornlm.model.file import KIND as LANGUAGE_MODEL
from bornlm.model_kinds import Model, wrong_kind
from bornlm.rewrite import JointTransducer, PaperTransducer, RoutedTransducer
from bornlm.rewrite.transducer import KIND as TRANSDUCER
from bornlm.views.spectrum import memory_spectrum


def inspect(model: Model, *, spectrum: bool = True) -> dict[str, Any]:
    """A dict that `json.dumps` takes. docs/views.md lists the keys. The spectrum is the only slow part."""
    if isinstance(model, LanguageModel):
        return _language_model(model, yes_or_no("spectrum", spectrum))
    if not isinstance(model, PaperTransducer | RoutedTransducer | JointTransducer):
        raise wrong_kind(model, "inspect needs a model")
    shape, error = {"longest_source": model.longest_source}, None
    if isinstance(model, JointTransducer):
        instruments = [part.instrument for part in model.models]
        shape = {"links": len(model.links) - 1, "models": len(instruments), "memory": instruments[-1].memory}
        shape["contexts"] = sum(instrument.contexts for instrument in instruments)
        error = max(instrument.constraint_error() for instrument in instruments)
    elif isinstance(model, PaperTransducer):
        unitary = model.unitary
        shape = {"words": len(model.basis), "states": len(unitary), **shape}
        error = float(np.abs(unitary @ unitary.conj().T - np.eye(len(unitary))).max())
    else:
        routes, _, channels, _ = model.routes.position.shape
        feedback = model.arrays["gate"].shape[1] if "gate" in model.arrays else 0
        shape = {"routes": routes, "channels": channels, "feedback": feedback, **shape}
        shape["longest_target"] = model.longest_target
    return {
        "kind": TRANSDUCER,
        "family": model.family,
        "shape": shape,
        "inventory": {"source_words": list(model.source_ids), "target_words": list(model.target_ids)},
        "training": deepcopy(model.training),
        "constraint_error": error,
    }


def _language_model(model: LanguageModel, spectrum: bool) -> dict[str, Any]:
    instrument, vocabulary = model.instrument, model.vocabulary
    shape = {
        "memory": instrument.memory,
        "rank": instrument.rank,
        "contexts": instrument.contexts,
        "factored": bool(len(instrument.arrays.left)),
        "stored_matrices": len(instrument.bank) * instrument.rank + len(instrument.arrays.left),
    }
    if model.unitaries is not None:
        shape["unitaries"] = len(model.unitaries.phases)
    report = {
        "kind": LANGUAGE_MODEL,
        "family": model.training.get("family"),
        "shape": shape,
        "inventory": {"unit": vocabulary.unit, "saw_unknown": vocabulary.saw_unknown, "symbols": [*vocabulary.symbols]},
        "training": deepcopy(model.training),
        "constraint_error": instrument.constraint_error(),
    }
    if spectrum:
        report["spectrum"] = _spectrum(model)
    return report


def _spectrum(model: LanguageModel) -> dict[str, Any] | None:
    try:
        found = memory_spectrum(model)
    except TooLargeError:
        return None
    return {**found._asdict(), "length": found.length if isfinite(found.length) else None}
