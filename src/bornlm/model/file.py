"""A language model's parts as the header and arrays of a model file. docs/model-file.md gives the format."""

from typing import Any

import numpy as np

from bornlm import storage
from bornlm.appendix import Unitaries
from bornlm.compute import planes
from bornlm.errors import BornlmError, check_type, whole_number
from bornlm.instrument import Instrument
from bornlm.model.migration import migrate
from bornlm.model.sketch import CorpusSketch
from bornlm.model.stored_automaton import decode_automaton, encode_automaton
from bornlm.model.stored_numbers import Arrays, decode_bank, encode_bank, take, take_planes
from bornlm.text import Vocabulary
from bornlm.text.vocabulary import checked_unit, split_symbols

KIND = "language model"


def write_model(
    path: storage.PathLike,
    vocabulary: Vocabulary,
    instrument: Instrument,
    training: dict[str, Any],
    unitaries: Unitaries | None,
    sketch: CorpusSketch | None,
) -> None:
    """Nothing is rounded, so the file gives back a model that scores exactly as this one does."""
    fields, arrays = encode_instrument(instrument)
    header = {
        "vocabulary": {"symbols": vocabulary.symbols, "unit": vocabulary.unit, "saw_unknown": vocabulary.saw_unknown},
        **fields,
        "training": training,
    }
    if unitaries is not None:  # safetensors has no complex128
        eigenvectors = np.stack([unitaries.eigenvectors.real, unitaries.eigenvectors.imag], axis=1)
        arrays |= {"eigenvectors": eigenvectors, "phases": unitaries.phases, "alpha": unitaries.alpha}
    if sketch is not None:
        arrays |= {"frequencies": sketch.frequencies, "word_filter": sketch.word_filter}
    storage.write(path, KIND, header, arrays)


def read_model(
    path: storage.PathLike,
) -> tuple[Vocabulary, Instrument, dict[str, Any], Unitaries | None, CorpusSketch | None]:
    # The checks report numbers that overflow, so numpy need not warn of them.
    with storage.read(path, KIND) as contents, np.errstate(all="ignore"):
        migrate(contents)
        header, arrays = contents
        vocabulary, instrument = _vocabulary(header["vocabulary"]), decode_instrument(header, arrays)
        if instrument.symbols != len(vocabulary):
            raise BornlmError("the vocabulary does not fit the operators")
        # An ARPA file's probabilities are kept as they are, though they seldom sum exactly to one.
        instrument.check(normalised=not instrument.is_ngram)
        check_type("its record of training", header["training"], dict, "a JSON object")
        return vocabulary, instrument, header["training"], _unitaries(arrays), _sketch(arrays, len(vocabulary))


def _vocabulary(fields: dict[str, Any]) -> Vocabulary:
    symbols, unit = fields["symbols"], fields["unit"]
    check_type("its vocabulary", symbols, list, "a list")
    "".join(symbols).encode()  # raises unless all are text
    if "" in symbols or (
        unit != "token" and any(len(split_symbols(symbol, checked_unit(unit))) > 1 for symbol in symbols)
    ):
        raise BornlmError(f"a symbol of its vocabulary is not one {unit}")
    return Vocabulary(tuple(symbols), unit, bool(fields["saw_unknown"]))


def encode_instrument(instrument: Instrument) -> storage.Contents:
    memory, left = instrument.memory, instrument.left
    header = {
        "start_context": int(instrument.start_context),
        "left": "derived" if left is None else "given" if len(left) else "identity",
    }
    matrices = {
        "start": instrument.start,
        "left": left if header["left"] == "given" else None,
        "unknown_operators": instrument.unknown_operators,
    }
    arrays = {name: array[..., :memory, :memory] for name, array in matrices.items() if array is not None}
    arrays |= {**encode_bank(instrument.bank, memory), **encode_automaton(instrument.automaton)}
    return storage.Contents(header, arrays)


def decode_instrument(header: dict[str, Any], arrays: Arrays) -> Instrument:
    memory = len(arrays["start"])
    start = take_planes(arrays, "start", (memory, memory))
    bank, automaton = decode_bank(arrays, memory), decode_automaton(arrays)
    match header["left"]:
        case "derived":
            left = None
        case "given":
            left = take_planes(arrays, "left", (len(automaton.parents), 2, memory, memory))
        case "identity":
            left = planes.zeros(0, 2, *start.shape)
        case other:
            raise BornlmError(f"its kind of left, {other!r:.40}, is not known")
    unknown_operators = None
    if "unknown_operators" in arrays:
        unknown_operators = take_planes(arrays, "unknown_operators", (bank.shape[1], 2, memory, memory))
    start_context = whole_number("its start context", header["start_context"], 0)
    return Instrument(bank, left, automaton, start_context, start, memory, unknown_operators)


def _unitaries(arrays: Arrays) -> Unitaries | None:
    if "eigenvectors" not in arrays:
        return None
    reals = ("float32", "float64")
    vectors = take(arrays, "eigenvectors", reals, (None, 2, None, None))
    phases, alpha = (take(arrays, name, reals, (None, None)) for name in ("phases", "alpha"))
    return Unitaries(vectors[:, 0] + 1j * vectors[:, 1], phases, alpha)


def _sketch(arrays: Arrays, symbols: int) -> CorpusSketch | None:
    if "frequencies" not in arrays:
        return None
    frequencies = take(arrays, "frequencies", ("float32",), (symbols,))
    return CorpusSketch(frequencies, take(arrays, "word_filter", ("uint8",), (None,)))
