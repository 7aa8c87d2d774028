"""Finding a table's header, and the columns that the flags ask for."""

from unicodedata import normalize

from bornlm.errors import BornlmError, Source, error_at, quote, source_name
from bornlm.text.cells import NUMBER, Cells, usual_width
from bornlm.text.layout import Layout

# Used only to word an error.
_USUAL_NAMES = frozenset(
    {"count", "form", "freq", "frequency", "id", "ipa", "item", "label", "name", "phonemes", "phones", "pron"}
    | {"pronunciation", "sentence", "seq", "sequence", "tags", "text", "tokens", "transcription", "word"}
)


def find_header(head: list[Cells], layout: Layout, source: Source) -> Cells | None:
    """The header among the first filled rows, if the flags say there is one. Titles may lie above it."""
    names = {_plain(column) for column in layout.columns.values() if isinstance(column, str)}
    if not names and not layout.header:
        return None
    wide = usual_width(cells for _, cells in head) > 1
    candidates = [row for row in head[:20] if not (wide and _is_title(row[1]))] or head
    return next((row for row in candidates if names <= set(map(_plain, row[1]))), candidates[0])


def find_columns(header: tuple[str, ...], layout: Layout, source: Source) -> dict[str, int]:
    """The position from 0 of each column, by its flag."""
    where = source_name(source)
    names = [_plain(name) for name in header]
    listing = ", ".join(map(quote, header[:12])) + ", ..." * (len(header) > 12)
    if len(header) == 1:
        listing += "; if the separator is not the one assumed, set it with --format csv or --format tsv"
    if layout.column is None and len(header) > 1:
        raise BornlmError(f"{where} has {len(header)} columns ({listing}); pick one with --column NAME or --column N")
    positions = {"--column": 0}
    for flag, column in layout.columns.items():
        if isinstance(column, int):
            found = [column - 1] if column <= len(header) else []
        else:
            found = [index for index, name in enumerate(names) if name == _plain(column)]
            found = [index for index in found if header[index] == column] or found
        if not found:
            raise BornlmError(f"{where}: {flag} {column} is not among its columns, which are {listing}")
        if len(found) > 1:
            raise BornlmError(f"{where}: {len(found)} columns are named {column}; give {flag} a number instead")
        positions[flag] = found[0]
    return positions


def check_no_header(head: list[Cells], column: int, source: Source) -> None:
    """Refuses a first row that is plainly a header or a title, when the flags say that it is data."""
    number, first = head[0]
    rest = [cells for _, cells in head[1:] if len(cells) > column]
    if len(rest) < 2:
        return
    title = _is_title(first) and not any(map(_is_title, rest))
    named = sum(_plain(cell) in _USUAL_NAMES for cell in first) >= min(2, len(first))
    above_numbers = any(
        name.strip()[:1].isalpha()
        and name.strip().lower() not in ("n/a", "na", "nan")
        and all(NUMBER.fullmatch(cell) for cell in cells)
        for name, *cells in zip(first, *rest, strict=False)
    )
    if title or named or above_numbers or _is_word_above_phones(first[column : column + 1], rest, column):
        raise error_at(
            source,
            number,
            f"{quote(' '.join(first).strip())} looks like a header or title; remove it, or skip a header "
            "with --header or --column NAME (if it is data, say --format tsv or --format csv)",
        )


def _is_word_above_phones(cell: list[str], rest: list[list[str]], column: int) -> bool:
    word = "".join(cell).strip()
    longest = max((len(token) for cells in rest for token in cells[column].split()), default=0)
    spaced = sum(" " in cells[column].strip() for cells in rest) > 0.8 * len(rest)
    return spaced and word.isidentifier() and len(word) > longest


def _is_title(cells: list[str]) -> bool:
    return not "".join(cells[1:]).strip() or cells[0].strip() == "sep="


def _plain(name: str) -> str:
    return normalize("NFC", name).strip().casefold()
