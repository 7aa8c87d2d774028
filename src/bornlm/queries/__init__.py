"""What a model that is conditioned on a pattern can be asked: samples, best matches, gaps and statistics."""

from bornlm.queries.gaps import Fillings, gap_distributions
from bornlm.queries.sampling import match_sampler
from bornlm.queries.search import Match, best_matches
from bornlm.queries.statistics import Counts, Lengths, expected_counts, length_distribution

__all__ = [
    "Counts",
    "Fillings",
    "Lengths",
    "Match",
    "best_matches",
    "expected_counts",
    "gap_distributions",
    "length_distribution",
    "match_sampler",
]
