"""Seeing inside a model: a report and plots. docs/views.md is the manual. `circuit` is offered here too."""

from bornlm.circuits import ExportedCircuit, circuit
from bornlm.views.amplitudes import plot_amplitudes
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
