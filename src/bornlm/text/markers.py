"""<s> and </s>, with which other toolkits mark a sequence's edges. They are dropped there, and refused elsewhere."""

import re

from bornlm.errors import BornlmError
from bornlm.text.vocabulary import SEPARATORS, WHITESPACE, Unit

_MARKER = dict.fromkeys(SEPARATORS, re.compile("</?s>")) | {"token": re.compile(r"(?<!\S)</?s>(?!\S)", re.ASCII)}


def drop_markers(line: str, unit: Unit = "token") -> str:
    """The line without the markers at its edges, nor the white space beside them. One with inner markers is kept."""
    if "s>" not in line or len(pieces := _MARKER[unit].split(line)) == 1:
        return line
    pieces = [*(piece.rstrip(WHITESPACE) for piece in pieces[:-1]), pieces[-1]]
    filled = list(filter(None, [pieces[0], *(piece.lstrip(WHITESPACE) for piece in pieces[1:])]))
    return line if len(filled) > 1 else "".join(filled)


def check_no_markers(line: str, where: str, unit: Unit = "token") -> None:
    """For a line that has been through `drop_markers`."""
    if "s>" in line and _MARKER[unit].search(line):
        raise BornlmError(f"{where}: <s> and </s> are reserved for a sequence's edges; put one sequence on each line")
