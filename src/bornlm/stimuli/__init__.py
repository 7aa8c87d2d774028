"""Making and scoring stimuli: matched pseudowords, neighbourhoods, and scores to set beside human ratings."""

from bornlm.stimuli.matching import Pseudoword, match
from bornlm.stimuli.measures import measures
from bornlm.stimuli.neighbours import Neighbourhoods, neighbourhoods
from bornlm.stimuli.ratings import Correlation, correlate

__all__ = ["Correlation", "Neighbourhoods", "Pseudoword", "correlate", "match", "measures", "neighbourhoods"]
