"""The kinds of model that a view or a circuit may be given."""

from bornlm import rewrite, storage
from bornlm.errors import BornlmError
from bornlm.instrument.arpa.source import is_ngram_file
from bornlm.model import LanguageModel, load
from bornlm.replacing import as_path
from bornlm.rewrite.transducer import KIND as TRANSDUCER

Model = LanguageModel | rewrite.Transducer


def load_any(path: storage.PathLike) -> Model:
    try:
        return load(path)
    except BornlmError:
        if is_ngram_file(as_path(path)) or storage.read_any(path).header.get("kind") != TRANSDUCER:
            raise
    return rewrite.load(path)


def wrong_kind(model: object, needs: str) -> BornlmError:
    if isinstance(model, rewrite.Transducer):
        return BornlmError(f"{needs}, and this is a {model.family} transducer")
    if isinstance(model, LanguageModel):
        return BornlmError(f"{needs}, and this is a language model")
    return BornlmError(f"{needs}, not a {type(model).__name__}; bornlm.load or bornlm.rewrite.load reads a file")
