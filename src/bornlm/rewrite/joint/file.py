"""A joint transducer's language models as the header and arrays of a model file. docs/rewrite.md gives the format."""

from collections.abc import Sequence

import numpy as np

from bornlm import storage
from bornlm.compute.threads import in_parallel, thread_count
from bornlm.errors import finite_number
from bornlm.model.file import decode_instrument, encode_instrument
from bornlm.model.stored_numbers import take
from bornlm.rewrite.joint.readings import Reading, ReadingModel


def encode_models(models: Sequence[ReadingModel]) -> storage.Contents:
    headers = []
    arrays: dict[str, np.ndarray] = {}
    for number, (reading, instrument) in enumerate(models):
        header, own = encode_instrument(instrument)
        headers.append({"name": reading.name, "mirrored": reading.mirrored, "weights": reading.weights, **header})
        arrays |= {f"{number}.{name}": array for name, array in {"tokens": reading.tokens, **own}.items()}
    return storage.Contents({"models": headers}, arrays)


def decode_models(contents: storage.Contents) -> tuple[ReadingModel, ...]:
    count = len(contents.header["models"])
    threads = thread_count(count)
    parts = in_parallel(lambda first: [_decode(contents, n) for n in range(first, count, threads)], threads)
    return tuple(parts[n % threads][n // threads] for n in range(count))


def _decode(contents: storage.Contents, number: int) -> ReadingModel:
    header, prefix = contents.header["models"][number], f"{number}."
    arrays = {name.removeprefix(prefix): array for name, array in contents.arrays.items() if name.startswith(prefix)}
    forwards, backwards = (finite_number("a model's weight", weight) for weight in header["weights"])
    tokens = take(arrays, "tokens", ("int32",), (None, None))
    with np.errstate(all="ignore"):  # the check reports numbers that overflow
        instrument = decode_instrument(header, arrays)
        instrument.check(normalised=not instrument.is_ngram)
    return ReadingModel(
        Reading(str(header["name"]), tokens, bool(header["mirrored"]), (forwards, backwards)), instrument
    )
