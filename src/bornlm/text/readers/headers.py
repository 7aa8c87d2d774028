"""Finding a table's header, and the columns that are asked for."""

from collections.abc import Sequence
from unicodedata import normalize

from bornlm.errors import BornlmError, Source, error_at, quote, source_name
from bornlm.text.readers.cells import usual_width
from bornlm.text.readers.layout import Column
from bornlm.text.readers.numbers import NUMBER
from bornlm.text.readers.rows import Cells

# Used only to word an error.
_USUAL_NAMES = frozenset(
    {"count", "form", "freq", "frequency", "id", "ipa", "item", "label", "name", "phonemes", "phones", "pron"}
    | {"pronunciation", "sentence", "seq", "sequence", "tags", "text", "tokens", "transcription", "word"}
    | {"source", "target", "src", "tgt", "trg", "input", "output", "original", "translation"}
)


def has_names(cells: Sequence[str], names: Sequence[str]) -> bool:
    return set(map(_plain, names)) <= set(map(_plain, cells))


def find_header(head: list[Cells], names: list[str]) -> Cells:
    """The first of the rows that has these names, else the first that is no title."""
    wide = usual_width(cells for _, cells in head) > 1
    candidates = [row for row in head[:20] if not (wide and _is_title(row[1]))] or head
    return next((row for row in candidates if has_names(row[1], names)), candidates[0])


def find_column(header: tuple[str, ...], argument: str, column: Column, source: Source) -> int:
    """The column's position from 0. `argument` is the one that asked for it."""
    if isinstance(column, int):
        found = [column - 1] if column <= len(header) else []
    else:
        found = [index for index, name in enumerate(header) if _plain(name) == _plain(column)]
        found = [index for index in found if header[index] == column] or found
    if len(found) == 1:
        return found[0]
    if found:
        raise BornlmError(f"{source_name(source)}: {len(found)} columns are named {column}; give `{argument}` a number")
    hint = '; if the separator is another, say `format="csv"` or `format="tsv"`' * (len(header) == 1)
    problem = f"`{argument}` asks for column {quote(str(column))}, but the columns are {list_columns(header)}{hint}"
    raise BornlmError(f"{source_name(source)}: {problem}")


def list_columns(header: Sequence[str]) -> str:
    return ", ".join(map(quote, header[:12])) + ", ..." * (len(header) > 12)


def check_no_header(head: list[Cells], text_columns: list[int], format: str, source: Source) -> None:
    """Refuses a first row that is plainly a header or a title, when it would be read as data."""
    rest = [cells for _, cells in head[1:] if len(cells) > max(text_columns)]
    if not rest:
        return
    number, first = head[0]
    names = [_plain(cell).replace("_", " ").split() for cell in first]
    named = len({name[0] for name in names if 0 < len(name) < 3} & _USUAL_NAMES) >= min(2, len(first))
    title = _is_title(first) and not any(map(_is_title, rest))
    above_numbers = any(
        name.strip()[:1].isalpha() and _plain(name) not in ("n/a", "na", "nan") and all(map(NUMBER.fullmatch, cells))
        for name, *cells in zip(first, *rest, strict=False)
    )
    if named or (len(rest) > 1 and (title or above_numbers or _are_lone_words(first, rest, text_columns))):
        problem = f"{quote(' '.join(first).strip())} looks like a header or title; skip a header with `header=True`"
        raise error_at(source, number, f'{problem}, remove a title, or say `format="{format}"` if it is data')


def _are_lone_words(first: list[str], rest: list[list[str]], columns: list[int]) -> bool:
    """Whether single words stand above columns of sentences, or one long word above a column of phones."""
    words = ["".join(first[column : column + 1]).strip() for column in columns]
    below = [cells[column].split() for cells in rest for column in columns]
    spaced = sum(len(tokens) > 1 for tokens in below) > 0.8 * len(below)
    long = all(len(token) < len(words[0]) for tokens in below for token in tokens)
    return spaced and all(map(str.isidentifier, words)) and (long or (len(columns) > 1 and len(rest) >= 5))


def _is_title(cells: list[str]) -> bool:
    return not "".join(cells[1:]).strip()


def _plain(name: str) -> str:
    return normalize("NFC", name).strip().casefold()
