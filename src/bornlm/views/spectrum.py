"""How long a model's memory lasts."""

from bornlm.model import LanguageModel
from bornlm.model_kinds import wrong_kind
from bornlm.queries.spectrum import Spectrum, transfer_spectrum


def memory_spectrum(model: LanguageModel) -> Spectrum:
    """The two largest eigenvalues of the model's transfer operator, and the length of memory that they imply."""
    if not isinstance(model, LanguageModel):
        raise wrong_kind(model, "a transfer operator needs a language model")
    return transfer_spectrum(model.instrument, model.vocabulary)
