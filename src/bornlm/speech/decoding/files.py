"""Reading an acoustic model's tokens and emissions, a lexicon, and hotwords."""

import json
import re
import weakref
import zipfile
import zlib
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import numpy as np
from numpy import ndarray as Array

from bornlm.errors import BornlmError, Source, error_at, quote, source_name
from bornlm.speech.decoding.tokens import tokens_in_order
from bornlm.text import TOKEN, read_lines
from bornlm.text.readers.numbers import NUMBER

_TOKEN_AND_NUMBER = re.compile(r"(\S+| ?)[ \t]+(-?\d[\d.e+-]*)\s*", re.ASCII)
_BAD_ARRAY = (ValueError, EOFError, zipfile.BadZipFile, zlib.error, NotImplementedError, SyntaxError)


def read_tokens(source: Source, language: str | None = None) -> list[str]:
    """An acoustic model's tokens, in the order of its columns.

    The file is Hugging Face's vocab.json, where MMS's needs a `language`; or has a token on each line, perhaps with its
    index as k2 and sherpa write it, or with its score as SentencePiece does.
    """
    lines, where = list(read_lines(source)), source_name(source)
    if where.lower().endswith((".json", ".json.gz")) or re.match(r'\s*\{\s*"[^\n]*":', "\n".join(lines[:3])):
        return _json_tokens(source, "\n".join(lines), language)
    if language is not None:
        raise BornlmError(f"{where} lists one language's tokens; leave out `language`")
    lines = [line for line in lines if TOKEN.search(line) or not line or (line == " " and "|" not in lines)]
    while lines and not lines[-1]:
        lines.pop()
    if not "".join(lines).strip():
        raise BornlmError(f"{where} holds no tokens")
    filled = [(number, line) for number, line in enumerate(lines, 1) if line.strip()]
    pairs = [_TOKEN_AND_NUMBER.fullmatch(line) for _, line in filled]
    if 2 * pairs.count(None) >= len(pairs):
        for number, line in filled:
            if len(TOKEN.findall(line)) > 1:
                raise error_at(source, number, f"expected one token, not {quote(line)}")
        return [(TOKEN.findall(line) or [line])[0] for line in lines]
    tokens, numbers = [], []
    for (number, line), pair in zip(filled, pairs, strict=True):
        if pair is None:
            raise error_at(source, number, f"expected a token and a number, as on other lines, not {quote(line)}")
        tokens.append(pair[1] or " ")
        numbers.append(pair[2])
    if not all(map(str.isdecimal, numbers)):
        return tokens
    if len(set(tokens)) < len(tokens):
        twice = next(token for token in tokens if tokens.count(token) > 1)
        raise BornlmError(f"{where} lists {quote(twice)} twice")
    return tokens_in_order(dict(zip(tokens, map(int, numbers), strict=True)), where)


def _json_tokens(source: Source, text: str, language: str | None) -> list[str]:
    where, content = source_name(source), _parse_json(source, text)
    if isinstance(content, dict) and content and all(isinstance(value, dict) for value in content.values()):
        if language is None and len(content) == 1:
            (language,) = content
        if language not in content:
            examples = ", ".join(map(quote, list(content)[:3]))
            raise BornlmError(
                f"{where} has the tokens of several languages, such as {examples}; give one as `language`"
            )
        content = content[language]
    elif language is not None:
        raise BornlmError(f"{where} lists one language's tokens; leave out `language`")
    if isinstance(content, list) and content and all(isinstance(token, str) for token in content):
        return content
    if not isinstance(content, dict) or not content:
        raise BornlmError(f"{where} must give each token's index, as Hugging Face's vocab.json does")
    added = Path(source).with_name("added_tokens.json")  # where transformers puts <s> and </s>, if the rest lacks them
    if Path(source).name == "vocab.json" and added.is_file():
        more = _parse_json(added, "\n".join(read_lines(added)))
        content = more | content if isinstance(more, dict) else content
    return tokens_in_order(content, where)


def _parse_json(source: Source, text: str) -> Any:
    try:
        return json.loads(text)
    except json.JSONDecodeError as error:
        raise error_at(source, error.lineno, f"this is not JSON ({error.msg})") from None
    except (RecursionError, ValueError):
        raise BornlmError(f"{source_name(source)} is not a JSON object of tokens") from None


def read_lexicon(source: Source) -> list[list[str]]:
    """Each line's word, and then any tokens that spell it. A word's count or index is ignored."""
    rows = [fields for line in read_lines(source) if (fields := TOKEN.findall(line))]
    if not rows:
        raise BornlmError(f"{source_name(source)} holds no words")
    return [row[:1] if len(row) == 2 and NUMBER.fullmatch(row[1]) else row for row in rows]


def read_hotwords(source: Source) -> list[str]:
    """A word or a phrase on each line."""
    return [" ".join(words) for line in read_lines(source) if (words := TOKEN.findall(line))]


class EmissionsFile(Mapping[str, Array]):
    """The arrays of a .npz file by their names, each read on demand; or a .npy file's one, by the file's name."""

    def __init__(self, source: Source) -> None:
        self.name = source_name(source)
        if self.name == "standard input":
            raise BornlmError("the emissions cannot come from standard input; give a .npz or .npy file")
        try:
            with Path(source).open("rb") as file:
                is_archive = zipfile.is_zipfile(file)
            loaded = np.load(source, mmap_mode="r") if is_archive or self.name.endswith(".npy") else None
        except OSError as error:
            raise BornlmError(f"cannot read {self.name}: {error.strerror or error}") from None
        except _BAD_ARRAY:
            loaded = None
        if loaded is None:
            raise BornlmError(f"{self.name} is not a whole .npz or .npy file; write it with numpy.savez")
        self._arrays = {Path(source).stem: loaded} if isinstance(loaded, np.ndarray) else loaded
        if is_archive:
            weakref.finalize(self, loaded.close)
        if not len(self._arrays):
            raise BornlmError(f"{self.name} holds no arrays")
        for key in self._arrays:
            if not (TOKEN.fullmatch(key) and key.isprintable()):
                raise BornlmError(f"{self.name}: the id {quote(key)} holds a space, which `id text` lines cannot")

    def __getitem__(self, key: str) -> Array:
        try:
            array = self._arrays[key]
        except (*_BAD_ARRAY, OSError):
            array = None
        if not isinstance(array, np.ndarray):
            raise BornlmError(f"this is not a whole array of numbers; write {self.name} with numpy.savez")
        return array

    def __iter__(self) -> Iterator[str]:
        return iter(self._arrays)

    def __len__(self) -> int:
        return len(self._arrays)
