"""Opening an ARPA or binary n-gram file with KenLM."""

import os
import re
from collections.abc import Iterator
from contextlib import suppress
from itertools import dropwhile
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from bornlm.errors import BornlmError, error_at
from bornlm.extras import require
from bornlm.text import TOKEN, WHITESPACE, Source, read_lines

_BINARY = b"mmap lm "
_SECTION = re.compile(r"\\(\d+)-grams:")


def open_kenlm(path: Source) -> Any:
    """A `kenlm.Model`. An ARPA file that KenLM's strict reader refuses is read again from a tidied copy."""
    kenlm = require("kenlm", "kenlm")
    config = kenlm.Config()
    config.show_progress, config.arpa_complain = False, kenlm.ARPALoadComplain.NONE
    try:
        if Path(path).is_file():  # a pipe can be read only once
            with Path(path).open("rb") as file:
                if file.read(len(_BINARY)) == _BINARY:
                    return kenlm.Model(os.fspath(path), config)
            with suppress(OSError, UnicodeError):
                return kenlm.Model(os.fspath(path), config)
        with TemporaryDirectory() as folder:
            copy = Path(folder) / "copy.arpa"
            with copy.open("w", encoding="utf-8", newline="\n") as tidy:
                tidy.writelines(line + "\n" for line in _tidy_lines(path))
            return kenlm.Model(str(copy), config)
    except OSError as error:
        raise BornlmError(f"cannot read {path} as an n-gram model: {_reason(error)}") from None


def _tidy_lines(path: Source) -> Iterator[str]:
    """With no preamble, tabs and blank lines where KenLM wants them, and a bigram section even if it is empty."""
    lines = enumerate((line.strip(WHITESPACE) for line in read_lines(path)), 1)
    order = 0
    unigrams_only = True
    for number, line in dropwhile(lambda row: row[1] != "\\data\\", lines):
        if section := _SECTION.fullmatch(line):
            order = int(section[1])
            yield "ngram 2=0\n" * unigrams_only + "\n" + line
        elif line == "\\end\\":
            yield "\\2-grams:\n" * unigrams_only + line
            return
        elif order and line:
            probability, *fields = TOKEN.findall(line)
            if len(fields) not in (order, order + 1):
                raise error_at(path, number, f"expected a log-probability, {order} word(s) and an optional back-off")
            yield "\t".join([probability, " ".join(fields[:order]), *fields[order:]])
        elif line:
            unigrams_only &= not re.match(r"ngram\s+2\s*=", line)
            yield line
    if order:
        raise BornlmError(f"{path} is cut short: an ARPA file ends with \\end\\")
    raise BornlmError(f"{path} is neither a KenLM binary nor an ARPA file, which has a \\data\\ line and then n-grams")


def _reason(error: OSError) -> str:
    """KenLM's message, without the place in its source code."""
    message = " ".join(str(error.__cause__ or error.strerror or error).split())
    if orders := re.search(r"has order (\d+) but KenLM was compiled to support up to (\d+)", message):
        install = "pip install --force-reinstall --no-cache-dir kenlm"
        return f"its order is {orders[1]}, and this kenlm stops at {orders[2]}; run MAX_ORDER={orders[1]} {install}"
    return re.sub(r"^.*? threw \w+(?: because `.*?')?\. | Byte: \d+", "", message)
