"""Telling an ARPA file by its content, and reading it as blocks of whole lines."""

import gzip
import re
import sys
import zlib
from collections.abc import Iterator
from contextlib import nullcontext, suppress
from pathlib import Path
from typing import Any

from bornlm.errors import BornlmError, Source, source_name
from bornlm.replacing import FileKind

BLOCK_BYTES = 1 << 20
GZIP_FORMAT = 31  # as zlib's `wbits`
KENLM_BINARY = b"mmap lm "
BYTE_ORDER_MARKS = rb"(?:\xef\xbb\xbf)*"
DATA_LINE = BYTE_ORDER_MARKS + rb"[ \t]*\\data\\[ \t\r]*\n"
IRSTLM_FORMAT = BYTE_ORDER_MARKS + rb"\s*(iARPA|qARPA|blmt|Qblmt)"

_GZIP = b"\x1f\x8b"
_BYTES_TO_RECOGNISE = 1 << 16
_DATA_IN_UTF16 = "\\data\\".encode("utf-16-le")[:-1]


def _unpacked(beginning: bytes) -> bytes:
    if beginning.startswith(_GZIP):
        with suppress(zlib.error):
            return zlib.decompressobj(GZIP_FORMAT).decompress(beginning, _BYTES_TO_RECOGNISE)
    return beginning


ARPA_FILE = FileKind("an ARPA file", rb"(?:[^\n\0]*\n)*?" + DATA_LINE + rb"\s*(?:ngram|\\1-grams:)", _unpacked)


def beginning_of(source: Source) -> bytes:
    """The first bytes of a regular file. For anything else there are none, since a pipe can be read only once."""
    with suppress(OSError):
        if Path(source_name(source)).is_file():
            with Path(source).open("rb") as file:
                return file.read(_BYTES_TO_RECOGNISE)
    return b""


def is_ngram_file(source: Source) -> bool:
    """Whether this is for the ARPA reader: an ARPA file, or a near relative for which it has advice."""
    text = _unpacked(beginning_of(source))
    if text.startswith(KENLM_BINARY) or re.match(IRSTLM_FORMAT, text) or _DATA_IN_UTF16 in text[:1000]:
        return True
    return bool(re.match(rb"[^\0]*?\\(?:data\\|1-grams:)", text))  # a model file has a NUL in its first bytes


def read_blocks(source: Source) -> Iterator[bytes]:
    """Each block ends in a line feed, but for the last of a file that does not."""
    where = source_name(source)
    try:
        opened: Any = nullcontext(sys.stdin.buffer) if str(source) == "-" else Path(source).open("rb")  # noqa: SIM115
        with opened as raw:
            file = gzip.GzipFile(fileobj=raw) if raw.peek(2).startswith(_GZIP) else raw
            while block := file.read(BLOCK_BYTES):
                yield block + file.readline()
    except (gzip.BadGzipFile, EOFError, zlib.error) as error:
        raise BornlmError(f"{where}: not a complete gzip file ({error})") from None
    except OSError as error:
        raise BornlmError(f"cannot read {where}: {error.strerror or error}") from None
