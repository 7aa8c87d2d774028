"""Exact queries: from a pattern to an automaton, to environments, to probabilities, samples and best matches."""

from bornlm.patterns.classes import Classes
from bornlm.patterns.conditioning import Conditioned, Conditioner
from bornlm.patterns.gaps import Fillings, gap_distributions
from bornlm.patterns.pattern import Pattern, compile_pattern
from bornlm.patterns.sampling import match_sampler
from bornlm.patterns.search import Match, best_matches
from bornlm.patterns.statistics import Counts, Lengths, expected_counts, length_distribution

__all__ = [
    "Classes",
    "Conditioned",
    "Conditioner",
    "Counts",
    "Fillings",
    "Lengths",
    "Match",
    "Pattern",
    "best_matches",
    "compile_pattern",
    "expected_counts",
    "gap_distributions",
    "length_distribution",
    "match_sampler",
]
