"""Patterns for a model of IPA segments: regular expressions in which a whole segment counts as one character."""

from bornlm.acceptors.regex.characters import CharacterParser
from bornlm.phonetics.segments import split_as_known

_LOOK_AHEAD = 60  # characters, which is more than a few segments take


class SegmentParser(CharacterParser):
    def advice(self, symbol: str) -> str:
        return super().advice(symbol) or (f"its segments are {' '.join(self.ids)}" if len(self.ids) <= 100 else "")

    def spell(self, members: list[str]) -> list[str]:
        return [symbol for member in members for symbol in split_as_known(member, self.ids)]

    def character(self, in_set: bool) -> str:
        if self.text[self.at : self.at + 1] in ("\\", "<", ""):
            return super().character(in_set)
        segment = split_as_known(self.text[self.at : self.at + _LOOK_AHEAD], self.ids)[0]
        self.at += len(segment)
        return segment
