"""Named classes of symbols, such as the vowels."""

import os
import re
from collections.abc import Iterable, Mapping
from unicodedata import normalize

import numpy as np

from bornlm.errors import BornlmError, error_at, quote
from bornlm.phonetics.classes import ALPHABETS, ready_classes, recognise_alphabet
from bornlm.text import TOKEN, Source, Vocabulary, read_lines, source_name

# An alphabet with ready classes, such as "ipa", or a file's path, or each name's symbols as a list or a line.
Classes = Source | Mapping[str, str | Iterable[str]]

NAME = r"[\w+-]+"
_DEFINITION = re.compile(rf"<?({NAME})>?(?:\s*[=:]|[ ]*\t)(.*)")


def named_classes(classes: Classes | None, vocabulary: Vocabulary) -> dict[str, list[str]]:
    """Each class's members, by its name in angle brackets. A member that names an earlier class stands for it.

    Without `classes`, they are the ready ones of the vocabulary's alphabet, if that can be told.
    """
    if classes is None:
        return _default_classes(vocabulary)
    if isinstance(classes, str) and classes in ALPHABETS:
        return {f"<{name}>": members for name, members in ready_classes(classes, vocabulary.symbols).items()}
    if isinstance(classes, str | os.PathLike):
        classes = _read(classes)
    if not isinstance(classes, Mapping):
        raise BornlmError(f"`classes` must be a file's path or a dict from names to symbols, not {classes!r:.40}")
    result: dict[str, list[str]] = {}
    for name, members in classes.items():
        if not (isinstance(name, str) and re.fullmatch(NAME, name)):
            raise BornlmError(f"a class's name is made of letters, digits, _, + and -, unlike {name!r}")
        listed = TOKEN.findall(members) if isinstance(members, str) else members
        if isinstance(listed, bytes) or not np.iterable(listed):
            raise BornlmError(f"the class {name} must be a list of symbols, not {members!r:.40}")
        expanded = (normalize("NFC", symbol) for item in map(str, listed) for symbol in result.get(item, [item]))
        result[normalize("NFC", f"<{name}>")] = list(dict.fromkeys(expanded))
    return result


def _default_classes(vocabulary: Vocabulary) -> dict[str, list[str]]:
    """A name that the model's own symbols can spell, such as a token <C>, keeps that meaning."""
    alphabet = recognise_alphabet(vocabulary.symbols, vocabulary.unit == "segment")
    classes = {} if alphabet is None else named_classes(alphabet, vocabulary)
    return {name: members for name, members in classes.items() if not vocabulary.knows(name)}


def _read(source: Source) -> dict[str, str]:
    classes: dict[str, str] = {}
    for number, line in enumerate(map(str.strip, read_lines(source)), 1):
        if not line or line.startswith("#"):
            continue
        match = _DEFINITION.fullmatch(line)
        if not match or not match[2].strip():
            raise error_at(source, number, f'{quote(line)} is not a class; write one as "V = a e i o u"')
        if match[1] in classes:
            raise error_at(source, number, f"the class {match[1]} is defined twice; put its symbols on one line")
        classes[match[1]] = match[2]
    if not classes:
        raise BornlmError(f"{source_name(source)} holds no classes")
    return classes
