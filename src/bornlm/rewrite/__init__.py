"""Rewriting spellings and sentences, with three families of transducer. docs/rewrite.md is the manual."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from bornlm.rewrite.corpora import generate, split
from bornlm.rewrite.evaluation import MatchReport
from bornlm.rewrite.loading import load
from bornlm.rewrite.pairs import read_pairs
from bornlm.rewrite.paper.model import PaperTransducer
from bornlm.rewrite.paper.preparation import Preparation
from bornlm.rewrite.routed.model import RoutedTransducer
from bornlm.rewrite.transducer import Hypothesis, RewriteResult, Transducer

if TYPE_CHECKING:
    from bornlm.rewrite.joint.model import JointTransducer
    from bornlm.rewrite.trainer import train

_IMPORTED_LATE = {"JointTransducer": "joint.model", "train": "trainer"}

__all__ = [
    "Hypothesis",
    "JointTransducer",
    "MatchReport",
    "PaperTransducer",
    "Preparation",
    "RewriteResult",
    "RoutedTransducer",
    "Transducer",
    "generate",
    "load",
    "read_pairs",
    "split",
    "train",
]


def __getattr__(name: str) -> Any:
    """These are imported on first use, so that applying a model of another family does not pay for them."""
    if name not in _IMPORTED_LATE:
        raise AttributeError(f"module 'bornlm.rewrite' has no attribute {name!r}")
    return getattr(import_module(f"bornlm.rewrite.{_IMPORTED_LATE[name]}"), name)
