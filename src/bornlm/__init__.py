"""Language models built on quantum probability."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from bornlm.errors import BornlmError, BornlmWarning

if TYPE_CHECKING:
    from bornlm.acceptors.weighted import WeightedAcceptor
    from bornlm.model import LanguageModel, load
    from bornlm.model.evaluation import Evaluation
    from bornlm.model.mixing import mix
    from bornlm.model.own_operators import from_operators, operators_of
    from bornlm.stimuli import match
    from bornlm.text import Layout, read_corpus
    from bornlm.training.api import train

__version__ = "0.2.0"
__all__ = [
    "BornlmError",
    "BornlmWarning",
    "Evaluation",
    "LanguageModel",
    "Layout",
    "WeightedAcceptor",
    "from_operators",
    "load",
    "match",
    "mix",
    "operators_of",
    "read_corpus",
    "train",
]

# Imported on first use, so that each command pays only for what it runs.
_HOMES = {
    "Evaluation": "model.evaluation",
    "LanguageModel": "model",
    "Layout": "text",
    "WeightedAcceptor": "acceptors.weighted",
    "from_operators": "model.own_operators",
    "load": "model",
    "match": "stimuli",
    "mix": "model.mixing",
    "operators_of": "model.own_operators",
    "read_corpus": "text",
    "train": "training.api",
}


def __getattr__(name: str) -> Any:
    if name in ("appendix", "nn", "rewrite", "speech", "stimuli", "views"):
        return import_module(f"bornlm.{name}")
    if name not in _HOMES:
        raise AttributeError(f"module 'bornlm' has no attribute {name!r}")
    return getattr(import_module(f"bornlm.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
