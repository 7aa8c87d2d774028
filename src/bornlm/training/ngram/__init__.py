"""The n-gram half of a model: which contexts it keeps, and their smoothed probabilities."""

from bornlm.training.ngram.selection import Budget, fit_ngram
from bornlm.training.ngram.smoothing import Ngram

__all__ = ["Budget", "Ngram", "fit_ngram"]
