"""Seeing inside a model: a report, plots and quantum circuits. docs/views.md and docs/circuits.md are the manuals."""

from bornlm.views.amplitudes import plot_amplitudes
from bornlm.views.circuits import ExportedCircuit, circuit
from bornlm.views.curve import plot_training
from bornlm.views.report import inspect
from bornlm.views.sequence import plot_sequence, trajectory
from bornlm.views.spectrum import memory_spectrum

__all__ = [
    "ExportedCircuit",
    "circuit",
    "inspect",
    "memory_spectrum",
    "plot_amplitudes",
    "plot_sequence",
    "plot_training",
    "trajectory",
]
