"""Using a model in a speech recogniser: CTC decoding, rescoring lists and lattices, and scoring step by step.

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
    from bornlm.speech.lattices.kaldi import read_kaldi_lattices
    from bornlm.speech.lattices.lattice import Lattice
    from bornlm.speech.lattices.reports import lattice_report, tune_lattices
    from bornlm.speech.lattices.rescorer import LatticeRescorer, LatticeText, RescoredLattice
    from bornlm.speech.lattices.slf import read_slf

__all__ = [
    "Decoder",
    "EmissionsFile",
    "ErrorMeasure",
    "ErrorReport",
    "Incremental",
    "Lattice",
    "LatticeRescorer",
    "LatticeText",
    "Mixture",
    "NBest",
    "RescoredLattice",
    "ScoredLists",
    "State",
    "Stream",
    "Transcript",
    "Word",
    "build_ctcdecoder",
    "decoding_report",
    "error_report",
    "lattice_report",
    "mix",
    "read_hotwords",
    "read_kaldi_lattices",
    "read_kaldi_nbest",
    "read_nbest",
    "read_references",
    "read_slf",
    "read_symbol_map",
    "read_tokens",
    "rescore",
    "score_lists",
    "tune",
    "tune_decoder",
    "tune_lattices",
]

# The decoder and the lattices are imported on first use, so that n-best rescoring starts without them.
_HOMES = {
    "Decoder": "decoding.decoder",
    "EmissionsFile": "decoding.files",
    "Lattice": "lattices.lattice",
    "LatticeRescorer": "lattices.rescorer",
    "LatticeText": "lattices.rescorer",
    "RescoredLattice": "lattices.rescorer",
    "Stream": "decoding.stream",
    "Transcript": "decoding.transcripts",
    "Word": "decoding.transcripts",
    "build_ctcdecoder": "decoding.pyctcdecode",
    "decoding_report": "decoding.weights",
    "lattice_report": "lattices.reports",
    "read_hotwords": "decoding.files",
    "read_kaldi_lattices": "lattices.kaldi",
    "read_slf": "lattices.slf",
    "read_tokens": "decoding.files",
    "tune_decoder": "decoding.weights",
    "tune_lattices": "lattices.reports",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'bornlm.speech' has no attribute {name!r}")
    return getattr(import_module(f"bornlm.speech.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
