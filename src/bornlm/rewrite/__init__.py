"""Rewriting sentences: Chen's unitary transducer, and a routed read-out. docs/rewrite.md is the manual."""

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
    from bornlm.rewrite.trainer import train

__all__ = [
    "Hypothesis",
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
    """`train` is imported on first use, so that applying a model does not pay for it."""
    if name != "train":
        raise AttributeError(f"module 'bornlm.rewrite' has no attribute {name!r}")
    from bornlm.rewrite.trainer import train

    return train
