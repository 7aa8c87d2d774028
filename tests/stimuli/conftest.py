import pytest
from oracles import Literal

from bornlm import LanguageModel
from bornlm.text import Vocabulary


@pytest.fixture(scope="session")
def model_of():
    """A random model of these symbols."""

    def model_of(symbols, unit="token"):
        symbols = tuple(symbols.split() if isinstance(symbols, str) else symbols)
        return LanguageModel(Vocabulary(symbols, unit), Literal(symbols=len(symbols) + 2).instrument())

    return model_of
