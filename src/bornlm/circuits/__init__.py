"""Exporting a model as a quantum circuit. docs/circuits.md is the manual."""

from bornlm.circuits.export import ExportedCircuit, circuit

__all__ = ["ExportedCircuit", "circuit"]
