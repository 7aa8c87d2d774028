"""Seeing inside a model: a report, plots and quantum circuits. docs/views.md and docs/circuits.md are the manuals."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from bornlm.views.amplitudes import plot_amplitudes
    from bornlm.views.circuits import Circuit, circuit
    from bornlm.views.curve import plot_training
    from bornlm.views.report import inspect
    from bornlm.views.sequence import plot_sequence, trajectory
    from bornlm.views.spectrum import memory_spectrum

__all__ = [
    "Circuit",
    "circuit",
    "inspect",
    "memory_spectrum",
    "plot_amplitudes",
    "plot_sequence",
    "plot_training",
    "trajectory",
]

# Imported on first use, so that each view pays only for what it runs.
_HOMES = {
    "Circuit": "circuits",
    "circuit": "circuits",
    "inspect": "report",
    "memory_spectrum": "spectrum",
    "plot_amplitudes": "amplitudes",
    "plot_sequence": "sequence",
    "plot_training": "curve",
    "trajectory": "sequence",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'bornlm.views' has no attribute {name!r}")
    return getattr(import_module(f"bornlm.views.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
