"""The quantum instrument that every language model is, and the recurrences on it."""

from bornlm.instrument.core import Instrument

__all__ = ["Instrument"]
