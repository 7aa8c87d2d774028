"""Using a model in a speech recogniser: n-best rescoring, mixing with an n-gram, and decoding step by step.

The adapter for flashlight-text is in `bornlm.speech.ctc`, since importing it needs that library.
"""

from bornlm.model.incremental import Incremental, State
from bornlm.model.mixing import mix
from bornlm.model.mixture import Mixture
from bornlm.speech.error_rates import ErrorMeasure, ErrorReport, error_report
from bornlm.speech.nbest import NBest, read_kaldi_nbest, read_nbest
from bornlm.speech.references import read_references, read_symbol_map
from bornlm.speech.rescoring import ScoredLists, rescore, score_lists
from bornlm.speech.tuning import tune

__all__ = [
    "ErrorMeasure",
    "ErrorReport",
    "Incremental",
    "Mixture",
    "NBest",
    "ScoredLists",
    "State",
    "error_report",
    "mix",
    "read_kaldi_nbest",
    "read_nbest",
    "read_references",
    "read_symbol_map",
    "rescore",
    "score_lists",
    "tune",
]
