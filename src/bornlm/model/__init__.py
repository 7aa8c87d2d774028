"""The language model that users hold: its file, its samples and perplexities, mixtures, and one's own operators."""

from bornlm.model.language_model import LanguageModel, Sequences, encode, load

__all__ = ["LanguageModel", "Sequences", "encode", "load"]
