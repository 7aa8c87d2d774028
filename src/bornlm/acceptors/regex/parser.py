"""The grammar that patterns over tokens and over characters share: alternation, groups, repeats and names."""

import re
from abc import ABC, abstractmethod

from bornlm.acceptors import usable_ids
from bornlm.acceptors.regex.classes import NAME
from bornlm.acceptors.regex.syntax import Chain, Choice, OneOf, Repeat, Tree
from bornlm.errors import BornlmError, quote
from bornlm.text import UNKNOWN, Vocabulary

MAX_DEPTH = 100
CLASS = rf"<{NAME}>"
_SHORT_REPEATS = {"*": (0, None), "+": (1, None), "?": (0, 1)}


class Parser(ABC):
    """Recursive descent over one pattern. Each dialect says what an atom and a member of a set are."""

    SPACE = ""  # what is skipped between the parts
    REPEAT: str  # its groups are the least count, the comma, and the greatest count

    def __init__(self, text: str, vocabulary: Vocabulary, classes: dict[str, list[str]]) -> None:
        self.text, self.classes, self.at = text, classes, 0
        self.ids = {vocabulary.names[i]: i for i in usable_ids(vocabulary)}
        self.everything = frozenset(self.ids.values())
        self.notes: dict[str, None] = {}  # in order, and each once

    @abstractmethod
    def atom(self) -> Tree:
        """What starts here, given that it is no group, set, dot or name."""

    @abstractmethod
    def member(self, first: bool, negated: bool) -> frozenset[int] | None:
        """The next member of a set, or None after its closing bracket."""

    @abstractmethod
    def quoted(self, symbol: str) -> str:
        """How to write a symbol that looks like an operator."""

    @abstractmethod
    def advice(self, symbol: str) -> str:
        """What to do about a symbol that the model lacks, or nothing."""

    def spell(self, members: list[str]) -> list[str]:
        """The symbols that a class's members stand for."""
        return members

    def parse(self) -> Tree:
        tree = self._choice(0)
        if self.at < len(self.text):
            raise self.error(self.at, 'this ")" closes nothing')
        return tree

    def take(self, expression: str) -> re.Match[str] | None:
        """Move past `expression`, if that comes next."""
        match = re.compile(expression).match(self.text, self.at)
        self.at = match.end() if match else self.at
        return match

    def error(self, at: int, problem: str) -> BornlmError:
        return BornlmError(f"pattern, position {at + 1}: {problem}")

    def literal(self, symbol: str, at: int) -> OneOf:
        if symbol in self.ids:
            return OneOf(frozenset([self.ids[symbol]]), literal=True)
        if symbol == UNKNOWN:
            raise self.error(at, "training saw no <unk>, so queries are conditioned on its absence")
        if symbol in ("<s>", "</s>"):
            raise self.error(at, f"a pattern matches a whole sequence, so leave out {symbol}")
        advice = self.advice(symbol)
        raise self.error(at, f"the model has no symbol {quote(symbol)}{'; ' if advice else ''}{advice}")

    def note_operator(self, operator: str, meaning: str) -> None:
        if operator in self.ids:
            self.notes[f'"{operator}" was read as {meaning}; for the symbol, write {self.quoted(operator)}'] = None

    def named(self) -> OneOf | None:
        """The class or the symbol in angle brackets that comes next, if one does."""
        at = self.at
        if not (match := self.take(CLASS)):
            return None
        name = match[0]
        if name in self.classes:
            self.note_operator(name, "a class")
            return OneOf(self._members(name, at))
        if name in self.ids or name == UNKNOWN:
            return self.literal(name, at)
        if not self.SPACE and set(name) <= self.ids.keys():  # ordinary characters
            self.notes[f"{name} names no class, so it was read as characters"] = None
            self.at = at
            return None
        if name == "<s>":
            return self.literal(name, at)
        remedy = f"the classes are {' '.join(self.classes):.200}, or " * bool(self.classes) + "define it with `classes`"
        raise self.error(at, f"there is no class {name}; {remedy}")

    def _members(self, name: str, at: int) -> frozenset[int]:
        symbols = self.spell(self.classes[name])
        lacking = [symbol for symbol in symbols if symbol not in self.ids]
        shown = ", ".join(map(quote, lacking[:5])) + ", ..." * (len(lacking) > 5)
        if len(lacking) == len(symbols):
            raise self.error(at, f"the model has none of the symbols in {name}: {shown or 'it is empty'}")
        if lacking:
            self.notes[f"{name} was read without the symbols that the model lacks: {shown}"] = None
        return frozenset(self.ids[symbol] for symbol in symbols if symbol in self.ids)

    def _choice(self, depth: int) -> Tree:
        options = [self._chain(depth)]
        while self.take(r"\|"):
            self.note_operator("|", '"or"')
            options.append(self._chain(depth))
        return Choice(tuple(options)) if len(options) > 1 else options[0]

    def _chain(self, depth: int) -> Chain:
        parts = []
        while self.take(self.SPACE) and self.at < len(self.text) and self.text[self.at] not in "|)":
            parts.append(self._repeated(self._item(depth)))
        return Chain(tuple(parts))

    def _item(self, depth: int) -> Tree:
        at = self.at
        if match := self.take(self.REPEAT):
            remedy = f"; for the symbol, write {self.quoted(match[0])}" if match[0] in self.ids else ""
            raise self.error(at, f'"{match[0]}" has nothing to repeat{remedy or "; any run of symbols is .*"}')
        if self.take(r"\."):
            self.note_operator(".", "any one symbol")
            return OneOf(self.everything)
        if self.take(r"\("):
            return self._group(at, depth + 1)
        if self.take(r"\["):
            return self._set(at)
        return self.named() or self.atom()

    def _group(self, at: int, depth: int) -> Tree:
        if depth > MAX_DEPTH:
            raise self.error(at, f"groups are nested more than {MAX_DEPTH} deep")
        if self.take(r"\?<?[=!]"):
            raise self.error(at, "look-around is not supported; write out what may come before or after")
        if not self.take(r"\?:|\?P?<\w+>") and self.take(r"\?"):
            raise self.error(at, 'the only groups are "(...)", "(?:...)" and "(?P<name>...)"')
        self.note_operator("(", "the start of a group")
        tree = self._choice(depth)
        if not self.take(r"\)"):
            raise self.error(at, 'this "(" is never closed')
        return tree

    def _set(self, at: int) -> OneOf:
        self.note_operator("[", "the start of a set")
        if negated := bool(self.take(r"\^")):
            self.note_operator("^", '"none of"')
        members: list[frozenset[int]] = []
        while self.take(self.SPACE) and self.at < len(self.text):
            member = named.ids if (named := self.named()) else self.member(not members, negated)
            if member is None:
                ids = frozenset[int]().union(*members)
                return OneOf(self.everything - ids if negated else ids)
            members.append(member)
        raise self.error(at, 'this "[" is never closed')

    def _repeated(self, body: Tree) -> Tree:
        self.take(self.SPACE)
        if not (match := self.take(self.REPEAT)):
            return body
        self.note_operator(match[0][0], "a repeat")
        if len(match[0]) > 24:
            raise self.error(match.start(), "this repeat is too large")
        if match[0] in _SHORT_REPEATS:
            least, most = _SHORT_REPEATS[match[0]]
        else:
            least = int(match[1] or 0)
            most = int(match[3]) if match[3] else None if match[2] else least
        if most is not None and most < least:
            raise self.error(match.start(), f"the repeat {match[0]} has its larger number first")
        if self.take(r"\?"):  # a lazy repeat matches the same sequences
            self.note_operator("?", "a lazy repeat")
        self.take(self.SPACE)
        if second := self.take(self.REPEAT):
            remedy = f"for the symbol, write {self.quoted(second[0])}" if second[0] in self.ids else "add parentheses"
            raise self.error(second.start(), f'"{second[0]}" follows another repeat; {remedy}')
        return Repeat(body, least, most)
