"""From a path or standard input to lines of normalised text."""

import gzip
import re
import sys
import zlib
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from itertools import chain
from pathlib import Path
from typing import BinaryIO
from unicodedata import normalize

from bornlm.errors import BornlmError, Source, error_at, source_name

BLOCK_BYTES = 1 << 19
_LATER_BYTES = bytes(range(0x80, 0xC0))  # of a character in UTF-8


def split_lines(text: str) -> list[str]:
    """The lines of a text whose every line ends in LF or CRLF, in NFC and without byte-order marks."""
    if "\r" in text:
        text = re.sub("\r+\n", "\n", text)
    lines = text.replace("\ufeff", "").split("\n")
    lines.pop()
    # Line by line, because one combining mark sends a whole string down normalize's slow path.
    return lines if text.isascii() else [normalize("NFC", line) for line in lines]


def read_lines(source: Source) -> Iterator[str]:
    """The lines of a UTF-8 file, without their ends. "-" is standard input, and a .gz file is unpacked."""
    return chain.from_iterable(lines for _, lines in read_blocks(source))


def read_blocks(source: Source, size: int = BLOCK_BYTES, cut: bool = False) -> Iterator[tuple[int, list[str]]]:
    """Lines, about `size` bytes at a time, each block with the number of its first line.

    With `cut`, a line that is longer than that may go on in the next block, which then starts with the same number.
    """
    first, rest = 1, b""
    with open_bytes(source) as file:
        while data := rest + file.read(size):
            more, rest = file.readline(size) if len(data) >= size else b"", b""
            if len(more) == size and not more.endswith(b"\n"):
                if cut and b"\r" not in more:  # the last character is kept back, since it may be incomplete
                    rest = more[len(more.rstrip(_LATER_BYTES)) - 1 :]
                more = more.removesuffix(rest) if rest else more + file.readline()
            data += more
            lines = split_lines(decode_block(data, source, first))
            yield first, lines
            first += len(lines) - bool(rest)


@contextmanager
def open_bytes(source: Source) -> Iterator[BinaryIO | gzip.GzipFile]:
    """The file, unpacked if it is a .gz. Whatever goes wrong in reading it raises a BornlmError."""
    where = source_name(source)
    try:
        with _open(source) as file:
            yield file
    except (gzip.BadGzipFile, EOFError, zlib.error) as error:
        raise BornlmError(f"{where}: not a complete gzip file ({error})") from None
    except OSError as error:
        raise BornlmError(f"cannot read {where}: {error.strerror or error}") from None


def _open(source: Source) -> AbstractContextManager[BinaryIO | gzip.GzipFile]:
    if str(source) != "-":
        return gzip.open(source) if Path(source).suffix.lower() == ".gz" else Path(source).open("rb")
    if sys.stdin is None:
        raise OSError("it is closed")
    return nullcontext(sys.stdin.buffer)


def decode_block(data: bytes, source: Source, first: int) -> str:
    """The block as text that ends in a line feed, unless it is empty."""
    try:
        text = data.decode().removeprefix("\ufeff")
        bad = data.find(b"\0")
    except UnicodeDecodeError as error:
        bad = error.start
    if bad >= 0 and first == 1 and re.match(rb"\xff\xfe|\xfe\xff|([^\0]\0){2}|(\0[^\0]){2}", data):
        raise BornlmError(f'{source_name(source)} is in UTF-16, which Excel calls "Unicode Text"; save it as UTF-8')
    if bad >= 0:
        problem = f"byte 0x{data[bad]:02x} is not UTF-8 text; save the file as UTF-8, or unpack it first"
        raise error_at(source, first + data.count(b"\n", 0, bad), problem)
    if first == 1 and "\n" not in text:  # then this is the whole file, and its lines may end as on an old Mac
        text = text.replace("\r", "\n")
    return text if not text or text.endswith("\n") else text + "\n"
