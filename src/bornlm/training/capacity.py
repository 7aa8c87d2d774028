"""Refusing a shape that would not fit in memory, before any of it is allocated."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import psutil

from bornlm.errors import BornlmError
from bornlm.training.settings import Settings


def available_memory() -> int:
    """In bytes, within the container's limit if there is one."""
    available = psutil.virtual_memory().available
    for limit in ("/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory/memory.limit_in_bytes"):
        with suppress(OSError, ValueError):
            available = min(available, int(Path(limit).read_text()))
    return int(available)


def check_fits(settings: Settings, symbols: int, needed: Callable[[Settings], float]) -> None:
    """`needed` gives the bytes that training would take."""
    available = available_memory()
    if needed(settings) <= available:
        return
    remedies = []
    for changes, flags in (({}, ""), ({"contexts": 1}, "--contexts 1 "), ({"rank": 1}, "--rank 1 ")):
        other = replace(settings, **changes)  # type: ignore[arg-type]
        sizes = [size for size in (settings.memory, 128, 64, 32, 16, 8, 4, 2, 1) if size <= settings.memory]
        size = next((size for size in sizes if needed(replace(other, memory=size)) <= available), None)
        if size and (other != settings or not changes):
            remedies.append((flags + f"--memory {size}" * (size != settings.memory)).strip())
    advice = f"it would fit with {', or with '.join(remedies)}" if remedies else "use fewer symbols"
    raise BornlmError(
        f"{symbols:,} symbols at memory {settings.memory} and rank {settings.rank} need "
        f"{needed(settings) / 1e9:,.1f} GB, and {available / 1e9:,.1f} GB is free; {advice}"
        + "; for a model of letters, not words, use --unit char"
        * (symbols > 1000)
    )
