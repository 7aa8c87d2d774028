"""A language model's parts as the header and arrays of a model file. docs/model-file.md gives the format."""

from dataclasses import asdict
from typing import Any

import numpy as np

from bornlm import storage
from bornlm.appendix import Unitaries
from bornlm.compute import planes
from bornlm.errors import BornlmError
from bornlm.instrument import Instrument
from bornlm.instrument.contexts import ContextAutomaton
from bornlm.text import Vocabulary

KIND = "language model"
_AUTOMATON = ("rows", "parents", "backoffs", "symbols", "targets", "operators", "weights")


def write_model(
    path: storage.PathLike,
    vocabulary: Vocabulary,
    instrument: Instrument,
    training: dict[str, Any],
    unitaries: Unitaries | None,
) -> None:
    memory = instrument.memory
    header = {"vocabulary": asdict(vocabulary), "start_context": instrument.start_context, "training": training}
    arrays = {
        "bank": instrument.bank[..., :memory, :memory],
        "left": instrument.arrays.left[..., :memory, :memory],
        "start_state": _split(instrument.start_state),
        **{f"routes.{name}": array for name, array in zip(_AUTOMATON, instrument.automaton, strict=False)},
    }
    if unitaries is not None:
        arrays |= {"eigenvectors": _split(unitaries.eigenvectors), "phases": unitaries.phases, "alpha": unitaries.alpha}
    storage.write(path, KIND, header, arrays)


def read_model(path: storage.PathLike) -> tuple[Vocabulary, Instrument, dict[str, Any], Unitaries | None]:
    with storage.read(path, KIND) as (header, arrays):
        words, memory = header["vocabulary"], arrays["bank"].shape[-1]
        vocabulary = Vocabulary(tuple(words["symbols"]), words["unit"], words["saw_unknown"])
        automaton = ContextAutomaton.checked(*(arrays[f"routes.{name}"] for name in _AUTOMATON))
        start = planes.pack(planes.from_planes(arrays["start_state"], memory))
        bank, left = (planes.pad(arrays.pop(name)) for name in ("bank", "left"))
        instrument = Instrument(bank, left, automaton, int(header["start_context"]), start, memory)
        instrument.check()
        if instrument.symbols != len(vocabulary):
            raise BornlmError("the vocabulary does not fit the operators")
        unitaries = None
        if (vectors := arrays.get("eigenvectors")) is not None:
            unitaries = Unitaries(planes.from_planes(vectors, vectors.shape[-1]), arrays["phases"], arrays["alpha"])
        return vocabulary, instrument, header["training"], unitaries


def _split(matrices: np.ndarray) -> np.ndarray:
    """Planes with no padding, since safetensors has no complex128."""
    return np.stack([matrices.real, matrices.imag], axis=-3)
