"""The model file: named arrays in safetensors, with one JSON header. docs/model-file.md gives the format."""

import json
import stat
import zlib
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any, NamedTuple

import numpy as np
from safetensors import SafetensorError, safe_open

from bornlm.errors import BornlmError
from bornlm.replacing import FileKind, as_path, replace_file
from bornlm.replacing import PathLike as PathLike

FORMAT_VERSION = 2  # only language models differ from version 1; see model/migration.py
_BYTES_IN_A_PIECE = 1 << 26  # Ctrl-C is heard between pieces

CHECKPOINT = "training checkpoint"

# Recognised by the first bytes alone, so that a truncated model, or one of a newer format, can be replaced too.
_UP_TO_THE_KIND = rb'.{8}\{"__metadata__":\{"bornlm":"\w{8} \{[^{]*?\\"kind\\": \\"'
MODEL_FILE = FileKind("a bornlm model", _UP_TO_THE_KIND + f"(?!{CHECKPOINT})".encode())
CHECKPOINT_FILE = FileKind("a bornlm checkpoint", _UP_TO_THE_KIND + CHECKPOINT.encode())


class Contents(NamedTuple):
    header: dict[str, Any]
    arrays: dict[str, np.ndarray]


def write(path: PathLike, kind: str, header: Mapping[str, Any], arrays: Mapping[str, np.ndarray]) -> None:
    """The arrays go to the disk from where they lie, whereas safetensors would first copy them all."""
    arrays = {name: np.ascontiguousarray(array) for name, array in arrays.items()}
    text = json.dumps({"format_version": FORMAT_VERSION, "kind": kind, **header})
    index: dict[str, Any] = {"__metadata__": {"bornlm": f"{checksum(text, arrays):08x} {text}"}}
    pieces, offset = [], 0
    for name, array in sorted(arrays.items(), key=lambda item: -item[1].itemsize):  # widest first, so all are aligned
        dtype = "BOOL" if array.dtype == bool else f"{array.dtype.kind.upper()}{8 * array.itemsize}"
        index[name] = {"dtype": dtype, "shape": array.shape, "data_offsets": [offset, offset + array.nbytes]}
        pieces += _pieces_of(array)
        offset += array.nbytes
    opening = json.dumps(index, separators=(",", ":")).encode()
    opening += b" " * (-len(opening) % 8)
    data = [memoryview(len(opening).to_bytes(8, "little") + opening), *pieces]
    replace_file(path, data, CHECKPOINT_FILE if kind == CHECKPOINT else MODEL_FILE)


@contextmanager
def read(path: PathLike, kind: str) -> Iterator[Contents]:
    """The file's contents. Whatever the block then finds missing or malformed is reported as damage."""
    contents = read_any(path)
    if (found := contents.header.get("kind")) != kind:
        raise BornlmError(f"{path} holds a {found}, not a {kind}")
    try:
        yield contents
    except (ArithmeticError, LookupError, TypeError, ValueError) as error:
        problem = f"it lacks {error}" if isinstance(error, KeyError) else error
        raise BornlmError(f"{path} is damaged: {problem}") from None


def read_any(path: PathLike) -> Contents:
    try:
        # Opened here first, since safetensors calls every file that it cannot open missing.
        if not stat.S_ISREG(as_path(path).stat().st_mode):
            raise BornlmError(f"cannot read {path}: it is a folder or a pipe, and a model is a regular file")
        as_path(path).open("rb").close()
        with safe_open(path, "np") as file:
            expected, text = (file.metadata() or {})["bornlm"].split(" ", 1)
            header = json.loads(text)
            newer = header["format_version"] > FORMAT_VERSION
            arrays = {} if newer else {name: file.get_tensor(name) for name in file.keys()}  # noqa: SIM118
    except BornlmError:
        raise
    except FileNotFoundError:
        raise BornlmError(f"cannot read {path}: there is no such file") from None
    except OSError as error:
        raise BornlmError(f"cannot read {path}: {error.strerror or error}") from None
    except (SafetensorError, AttributeError, LookupError, RecursionError, TypeError, ValueError):
        raise BornlmError(f"{path} is not a bornlm model file, or it is truncated") from None
    if newer:
        raise BornlmError(
            f"{path} has format version {header['format_version']}, and this bornlm reads up to "
            f"{FORMAT_VERSION}; upgrade bornlm"
        )
    if f"{checksum(text, arrays):08x}" != expected:
        raise BornlmError(f"{path} is damaged: its checksum does not match")
    return Contents(header, arrays)


def checksum(text: str, arrays: Mapping[str, np.ndarray]) -> int:
    """CRC-32 of the text, then of the arrays in the order of their names."""
    total = zlib.crc32(text.encode())
    for name in sorted(arrays):
        for piece in _pieces_of(arrays[name]):
            total = zlib.crc32(piece, total)
    return total


def _pieces_of(array: np.ndarray) -> list[memoryview]:
    data = np.ascontiguousarray(array).reshape(-1).view(np.uint8).data
    return [data[first : first + _BYTES_IN_A_PIECE] for first in range(0, len(data), _BYTES_IN_A_PIECE)]
