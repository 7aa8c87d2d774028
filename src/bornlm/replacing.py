"""Writing a file in one step, and only over a file of its own kind."""

import os
import re
import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO, NamedTuple

from bornlm.errors import BornlmError

PathLike = str | os.PathLike[str]

_BYTES_TO_RECOGNISE = 1 << 20


class FileKind(NamedTuple):
    name: str  # as in "it is not ..."
    beginning: bytes  # a regular expression that the start of every such file matches
    unpack: Callable[[bytes], bytes] = bytes  # what is done to that start first

    def matches(self, beginning: bytes) -> bool:
        return bool(re.match(self.beginning, self.unpack(beginning), re.DOTALL))


def as_path(path: PathLike) -> Path:
    """Refuses whatever cannot be a file's name."""
    name = os.fspath(path) if isinstance(path, os.PathLike) else path
    if not isinstance(name, str):
        raise BornlmError(f"a file's name is a string or a Path, not {type(path).__name__}")
    if not name or "\0" in name:
        raise BornlmError(f"{name!r} cannot be a file's name")
    return Path(name)


def check_writable(path: PathLike, kind: FileKind) -> Path:
    """The file that writing to `path` would replace. Call it before long work, to fail early."""
    target = Path(os.path.realpath(as_path(path)))
    with _reporting_failure(path):
        if os.fspath(path) == "-" or (os.path.lexists(target) and not target.is_file()):
            raise BornlmError(f"cannot write {path}: it is not a regular file; give a file name")
        if not target.parent.is_dir():
            raise BornlmError(f"cannot write {path}: the folder {target.parent} does not exist")
        if not os.access(target.parent, os.W_OK) or (target.exists() and not os.access(target, os.W_OK)):
            raise BornlmError(f"cannot write {path}: permission denied")
        if target.exists():
            with target.open("rb") as file:
                beginning = file.read(_BYTES_TO_RECOGNISE)
            if beginning and not kind.matches(beginning):
                raise BornlmError(f"{path} exists and is not {kind.name}, so it is left alone; choose another name")
    return target


def replace_file(path: PathLike, data: bytes | Iterable[bytes | memoryview], kind: FileKind) -> None:
    """Replace `path` in one step, so that it is always either the old file or the whole new one.

    `data` may come in pieces, which saves joining them in memory.
    """
    target = check_writable(path, kind)
    with _reporting_failure(path):
        _clear_abandoned_saves(target.parent)
        with _partial_file(target.parent) as (partial, file):
            if target.exists():
                partial.chmod(target.stat().st_mode)
            file.writelines([data] if isinstance(data, bytes) else data)
            file.flush()
            os.fsync(file.fileno())
            if sys.platform == "win32":  # it cannot rename an open file
                file.close()
            partial.replace(target)


@contextmanager
def _reporting_failure(path: PathLike) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise BornlmError(f"cannot write {path}: {error.strerror}") from error


@contextmanager
def _partial_file(folder: Path) -> Iterator[tuple[Path, BinaryIO]]:
    """A new hidden file. It is locked while it is open, which shows other saves that its writer is alive."""
    while True:
        partial = folder / f".bornlm-{os.urandom(6).hex()}.partial"
        try:
            with partial.open("xb") as file:
                with suppress(OSError):  # on a disk without locks, no other save will dare to clear it
                    _lock(file, as_writer=True)
                if partial.exists():  # or else another save cleared it just before it was locked
                    yield partial, file
                    return
        finally:
            partial.unlink(missing_ok=True)


def _clear_abandoned_saves(folder: Path) -> None:
    for partial in folder.glob(".bornlm-*.partial"):
        with suppress(OSError):
            if partial.is_file():
                with partial.open("rb") as file:
                    _lock(file, as_writer=False)
                    partial.unlink()


def _lock(file: BinaryIO, as_writer: bool) -> None:
    """The writer waits for its lock. Anyone else gets an OSError while the writer holds it."""
    if sys.platform != "win32":
        import fcntl

        fcntl.flock(file, fcntl.LOCK_EX if as_writer else fcntl.LOCK_SH | fcntl.LOCK_NB)
