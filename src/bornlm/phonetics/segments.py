"""Splitting unspaced IPA into segments, with nothing dropped, so that joining them gives the text back.

A segment is a letter with its marks and modifiers (ɑ̃, tʰ, iː), and whatever a tie bar joins to it (t͡ʃ). Modifiers that
follow no letter go with the next one (ⁿd). A run of tone letters or raised digits is one segment (˥˩, ²¹⁴). Any other
character, such as a stress mark, a full stop or a space, is a segment of its own.
"""

from collections.abc import Container
from functools import cache
from typing import Any

# No line of text holds a byte-order mark, so it can keep apart two segments that would otherwise run together.
BOUNDARY = "\ufeff"

_TONE = "[˥-˩\ua700-\ua716⁰¹²³⁴-⁹]"
_MODIFIER = r"[[\p{Lm}˞˔˕˖˗˭]--[ˈˌ\ua717-\ua71f]]"  # all but the marks of stress and of steps in pitch
_LETTER = r"(?=[\p{L}--\p{Lm}])\X"  # with its combining marks, as Unicode's rules for grapheme clusters have it
_AFTER_TIE_BAR = r"(?<=[\u035c\u0361]\p{M}*)"
_SEGMENT = (
    rf"{_MODIFIER}*+{_LETTER}(?:{_MODIFIER}|\p{{M}}|{_AFTER_TIE_BAR}{_LETTER})*+|{_MODIFIER}++|{_TONE}++|<unk>|\s|\X"
)
_MOST_TO_REGROUP = 4


@cache
def _expression() -> Any:
    import regex  # which takes as long as reading a short file does, and only this unit needs

    return regex.compile(f"{BOUNDARY}?({_SEGMENT})", regex.VERSION1)


def split_segments(text: str) -> list[str]:
    return _expression().findall(text)


def split_as_known(text: str, known: Container[str] | None) -> list[str]:
    """The same, but where that gives an unknown segment, known ones that spell the same text are taken instead.

    A model that knows "a" and "ⁿd" can write "aⁿd", which would otherwise be read as "aⁿ" and "d".
    """
    segments, result, at = split_segments(text), [], 0
    if known is None or all(segment in known for segment in set(segments)):
        return segments
    if BOUNDARY in text:  # no segment reaches across one
        return [segment for part in text.split(BOUNDARY) for segment in split_as_known(part, known)]
    spell = cache(lambda run: _spell(run, known))
    while at < len(segments):
        taken, pieces = 1, segments[at : at + 1]
        for count in range(1, _MOST_TO_REGROUP + 1) if segments[at] not in known else ():
            if spelled := spell("".join(segments[at : at + count])):
                taken, pieces = count, spelled
                break
        result += pieces
        at += taken
    return result


def _spell(text: str, known: Container[str]) -> list[str] | None:
    """Known segments that make up a short text, the first as long as it can be."""
    endings: dict[int, list[str]] = {len(text): []}
    for start in reversed(range(len(text) * (len(text) <= 40))):
        if stop := next((stop for stop in endings if text[start:stop] in known), None):
            endings[start] = [text[start:stop], *endings[stop]]
    return endings.get(0)
