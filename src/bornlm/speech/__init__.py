"""Using a model in a speech recogniser: CTC decoding, n-best rescoring, and scoring step by step.

The adapter for flashlight-text is in `bornlm.speech.ctc`, since importing it needs that library.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from bornlm.model.incremental import Incremental, State
from bornlm.model.mixing import mix
from bornlm.model.mixture import Mixture
from bornlm.speech.error_rates import ErrorMeasure, ErrorReport, error_report
from bornlm.speech.nbest import NBest, read_kaldi_nbest, read_nbest
from bornlm.speech.references import read_references, read_symbol_map
from bornlm.speech.rescoring import ScoredLists, rescore, score_lists
from bornlm.speech.tuning import tune

if TYPE_CHECKING:
    from bornlm.speech.decoding.decoder import Decoder
    from bornlm.speech.decoding.files import EmissionsFile, read_hotwords, read_tokens
    from bornlm.speech.decoding.pyctcdecode import build_ctcdecoder
    from bornlm.speech.decoding.stream import Stream
    from bornlm.speech.decoding.transcripts import Transcript, Word
    from bornlm.speech.decoding.weights import decoding_report, tune_decoder

__all__ = [
    "Decoder",
    "EmissionsFile",
    "ErrorMeasure",
    "ErrorReport",
    "Incremental",
    "Mixture",
    "NBest",
    "ScoredLists",
    "State",
    "Stream",
    "Transcript",
    "Word",
    "build_ctcdecoder",
    "decoding_report",
    "error_report",
    "mix",
    "read_hotwords",
    "read_kaldi_nbest",
    "read_nbest",
    "read_references",
    "read_symbol_map",
    "read_tokens",
    "rescore",
    "score_lists",
    "tune",
    "tune_decoder",
]

# The decoder is imported on first use, so that rescoring starts without it.
_HOMES = {
    "Decoder": "decoder",
    "EmissionsFile": "files",
    "Stream": "stream",
    "Transcript": "transcripts",
    "Word": "transcripts",
    "build_ctcdecoder": "pyctcdecode",
    "decoding_report": "weights",
    "read_hotwords": "files",
    "read_tokens": "files",
    "tune_decoder": "weights",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'bornlm.speech' has no attribute {name!r}")
    return getattr(import_module(f"bornlm.speech.decoding.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
