"""The choices that a user can make about training a transducer."""

from dataclasses import dataclass
from typing import Literal

from bornlm.fitting.settings import check_settings, setting, settings_of
from bornlm.rewrite.paper.preparation import Preparation
from bornlm.text.vocabulary import Unit


@dataclass(frozen=True)
class TransducerSettings:
    """Each is a keyword of `rewrite.train` and a flag of the command. None leaves the choice to the family."""

    family: Literal["joint", "routed", "paper"] | None = setting(
        None, "joint keeps the order, as in spelling; routed moves words; paper is Chen's. [default: by the pairs]"
    )
    source_unit: Unit | None = setting(
        None, "A source's symbols: its words, characters or IPA segments. [default: token]"
    )
    target_unit: Unit | None = setting(None, "A target's symbols, likewise. [default: token]")
    memory: int | None = setting(
        None, "the quantum memory's dimension; 1 leaves only n-grams. [default: 8]", family="joint", metavar="D"
    )
    routes: int | None = setting(None, "the routes. [default: by the fit]", family="routed", most=256, metavar="T")
    channels: int | None = setting(None, "the channels. [default: by the fit]", family="routed", most=32, metavar="A")
    feedback: int | None = setting(
        None,
        "the filter's width, or 0 for none. [default: by the fit]",
        family="routed",
        least=0,
        most=2048,
        metavar="WIDTH",
    )
    extra_states: int | None = setting(
        None,
        "unmeasured basis states for each word; 0 is Chen's own model. [default: 1]",
        family="paper",
        least=0,
        most=4,
        metavar="N",
    )
    preparation: Preparation | None = setting(
        None, "the preparation operator. [default: Chen's equation (7.1)]", family="paper"
    )
    epochs: int | None = setting(None, "The most epochs of an attempt. [default: fitted to the pairs]", most=1_000_000)
    seed: int = setting(0, "One seed gives one model, on one machine.", least=0)

    def __post_init__(self) -> None:
        if self.family is None:  # an option of one of the families that training chooses between settles the choice
            given = (option.family for option in settings_of(self) if getattr(self, option.name) is not None)
            object.__setattr__(self, "family", next((name for name in given if name in ("joint", "routed")), None))
        check_settings(self)
