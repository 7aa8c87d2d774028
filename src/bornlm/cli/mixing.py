"""The options that mix a model with an n-gram."""

from typing import TYPE_CHECKING, Annotated

from typer import Option

import bornlm
from bornlm.cli.output import note
from bornlm.text import Layout, read_corpus

if TYPE_CHECKING:
    from bornlm.speech import Mixture

NgramPath = Annotated[
    str | None, Option("--ngram", metavar="FILE", help="Interpolate each token with this ARPA or KenLM model.")
]
Mix = Annotated[
    float | None,
    Option("--mix", metavar="L", min=0, max=1, help="MODEL's weight in the mixture; the n-gram has 1 - L."),
]
MixDev = Annotated[str | None, Option("--mix-dev", metavar="FILE", help="Fit that weight on these sequences.")]
NgramSpace = Annotated[
    str | None,
    Option("--ngram-space", metavar="WORD", help="The n-gram's word for a space. [default: ▁ | <space> <sp> or _]"),
]


def load_mixed(
    model_path: str, ngram: str | None, weight: float | None, dev: str | None, space: str | None, layout: Layout
) -> "bornlm.LanguageModel | Mixture":
    """The model, mixed with the n-gram if there is one. `layout` describes the dev file."""
    if ngram is None:
        for flag, value in (("--mix", weight), ("--mix-dev", dev), ("--ngram-space", space)):
            if value is not None:
                raise bornlm.BornlmError(f"{flag} needs --ngram FILE")
        return bornlm.load(model_path)
    if (weight is None) == (dev is None):
        raise bornlm.BornlmError("--ngram needs either --mix L, the model's weight, or --mix-dev FILE to fit it on")
    from bornlm.speech import mix

    model = bornlm.load(model_path)
    corpus = None if dev is None else read_corpus(dev, layout, vocabulary=model.vocabulary)
    mixture = mix(model, ngram, weight=weight, dev=corpus, space=space)
    if dev is not None:
        note(f"fitted --mix {mixture.weight:g}")
    return mixture
