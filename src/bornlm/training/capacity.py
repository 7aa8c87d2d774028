"""Refusing a shape that would not fit in memory, before any of it is allocated."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

from bornlm.errors import BornlmError
from bornlm.free_memory import available_memory
from bornlm.training.settings import TrainingSettings


def check_corpus_fits(tokens: int) -> None:
    """Finding the contexts is the peak, at 60 bytes a token and what `check_entries_fit` counts."""
    if 60 * tokens > (available := available_memory()):
        raise BornlmError(
            f"{tokens:,} tokens would need {60 * tokens / 1e9:,.1f} GB, and {available / 1e9:,.1f} GB is free; "
            "train on a part of the corpus"
        )


def check_entries_fit(entries: int) -> None:
    """Beyond what counting them has taken, an n-gram's entries need about 70 bytes each."""
    if 70 * entries > (available := available_memory()):
        raise BornlmError(
            f"{entries:,} n-grams would need {70 * entries / 1e9:,.1f} GB, and {available / 1e9:,.1f} GB is free; "
            "give a lower `order`, or train on a part of the corpus"
        )


def check_fits(
    settings: TrainingSettings, what: str, needed: Callable[[TrainingSettings], float], otherwise: str
) -> None:
    """`needed` gives the bytes that training would take. `otherwise` is the advice if no smaller shape fits."""
    available = available_memory()
    if needed(settings) <= available:
        return
    remedies = []
    for name in ("memory", "rank", "unitaries"):
        for value in (128, 64, 32, 16, 8, 4, 2, 1):
            smaller: dict[str, Any] = {name: value}
            if value < (getattr(settings, name) or 0) and needed(replace(settings, **smaller)) <= available:
                remedies.append(f"`{name}={value}`")
                break
    advice = f"it would fit with {' or '.join(remedies)}" if remedies else otherwise
    raise BornlmError(
        f"{what} would need {needed(settings) / 1e9:,.1f} GB, and {available / 1e9:,.1f} GB is free; {advice}"
    )
