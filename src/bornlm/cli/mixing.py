"""The options that mix two models, and those that say how to read an n-gram file."""

from typing import TYPE_CHECKING, Annotated

from typer import Option

import bornlm
from bornlm.cli.output import note
from bornlm.text import Layout, Unit, read_corpus

if TYPE_CHECKING:
    from bornlm.model.mixture import Mixture

NgramPath = Annotated[
    str | None,
    Option("--ngram", metavar="FILE", help="Interpolate each token with this ARPA file, KenLM binary or other model."),
]
Mix = Annotated[
    float | None,
    Option("--mix", metavar="L", min=0, max=1, help="MODEL's weight in the mixture; the other has 1 - L."),
]
MixDev = Annotated[str | None, Option("--mix-dev", metavar="FILE", help="Fit that weight on these sequences.")]
NgramSpace = Annotated[
    str | None,
    Option("--ngram-space", metavar="WORD", help="The n-gram's word for a space. [default: ▁ | <space> <sp> or _]"),
]
NgramUnit = Annotated[
    Unit | None, Option("--unit", help="If MODEL is an ARPA file: what its words are. [default: token]")
]


def load_mixed(
    model_path: str,
    ngram: str | None,
    weight: float | None,
    dev: str | None,
    space: str | None,
    layout: Layout,
    unit: Unit | None = None,
) -> "bornlm.LanguageModel | Mixture":
    """The model, mixed with the other if there is one. `layout` describes the dev file."""
    if ngram is None:
        for flag, value in (("--mix", weight), ("--mix-dev", dev)):
            if value is not None:
                raise bornlm.BornlmError(f"{flag} needs --ngram FILE")
        return bornlm.load(model_path, unit=unit, space=space)
    if (weight is None) == (dev is None):
        raise bornlm.BornlmError("--ngram needs either --mix L, the model's weight, or --mix-dev FILE to fit it on")
    mixture = bornlm.mix(model_path, ngram, weight=0.5 if weight is None else weight, unit=unit, space=space)
    if dev is not None:
        mixture = mixture.fitted(read_corpus(dev, layout, vocabulary=mixture.vocabulary))
        note(f"fitted --mix {mixture.weight:g}")
    return mixture
