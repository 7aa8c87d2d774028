"""The model file: named arrays in safetensors, with one JSON header. docs/model-file.md gives the format."""

import json
import os
import zlib
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import safetensors.numpy
from safetensors import SafetensorError, safe_open

from bornlm.errors import BornlmError

FORMAT_VERSION = 1

PathLike = str | os.PathLike[str]


class Contents(NamedTuple):
    header: dict[str, Any]
    arrays: dict[str, np.ndarray]


def check_writable(path: PathLike) -> Path:
    """The file that writing to `path` would replace. Call it before long work, to fail early."""
    target = Path(path).resolve()
    if os.fspath(path) == "-" or (target.exists() and not target.is_file()):
        raise BornlmError(f"cannot write {path}: it is not a regular file; give a file name")
    if not target.parent.is_dir():
        raise BornlmError(f"cannot write {path}: the folder {target.parent} does not exist")
    if not os.access(target.parent, os.W_OK) or (target.exists() and not os.access(target, os.W_OK)):
        raise BornlmError(f"cannot write {path}: permission denied")
    return target


def write(path: PathLike, kind: str, header: Mapping[str, Any], arrays: Mapping[str, np.ndarray]) -> None:
    # safetensors would silently save a strided view's buffer in the wrong order.
    arrays = {name: np.ascontiguousarray(array) for name, array in arrays.items()}
    text = json.dumps({"format_version": FORMAT_VERSION, "kind": kind, **header})
    replace_file(path, safetensors.numpy.save(arrays, {"bornlm": f"{checksum(text, arrays):08x} {text}"}))


def replace_file(path: PathLike, data: bytes) -> None:
    """Replace `path` in one step, so that it is always either the old file or the whole new one."""
    target = check_writable(path)
    partial = target.with_name(f".bornlm-{os.urandom(6).hex()}.partial")
    try:
        with partial.open("xb") as file:
            if target.exists():
                partial.chmod(target.stat().st_mode)
            file.write(data)
            file.flush()
            os.fsync(file.fileno())
        partial.replace(target)
    except OSError as error:
        raise BornlmError(f"cannot write {path}: {error.strerror}") from None
    finally:
        partial.unlink(missing_ok=True)


@contextmanager
def read(path: PathLike, kind: str) -> Iterator[Contents]:
    """The file's contents. Whatever the block then finds missing or malformed is reported as damage."""
    contents = read_any(path)
    if (found := contents.header.get("kind")) != kind:
        raise BornlmError(f"{path} holds a {found}, not a {kind}")
    try:
        yield contents
    except (LookupError, TypeError, ValueError) as error:
        problem = f"it lacks {error}" if isinstance(error, KeyError) else error
        raise BornlmError(f"{path} is damaged: {problem}") from None


def read_any(path: PathLike) -> Contents:
    if not Path(path).is_file():
        raise BornlmError(f"cannot read {path}: there is no such file")
    try:
        with safe_open(path, "np") as file:
            expected, text = (file.metadata() or {})["bornlm"].split(" ", 1)
            header = json.loads(text)
            newer = header["format_version"] > FORMAT_VERSION
            arrays = {} if newer else {name: file.get_tensor(name) for name in file.keys()}  # noqa: SIM118
    except OSError as error:
        raise BornlmError(f"cannot read {path}: {error.strerror or error}") from None
    except (SafetensorError, LookupError, TypeError, ValueError):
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
        total = zlib.crc32(np.ascontiguousarray(arrays[name]).reshape(-1).view(np.uint8).data, total)
    return total
