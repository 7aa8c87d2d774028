"""The arrays that a decoder's kernel reads: those made once, and those that a call's hotwords and pattern add."""

from dataclasses import dataclass, replace
from functools import lru_cache
from typing import TYPE_CHECKING

from bornlm.speech.decoding.alphabet import Alphabet, Kind
from bornlm.speech.decoding.grammar import Grammar, make_grammar, no_grammar
from bornlm.speech.decoding.hotwords import Hotwords, make_hotwords
from bornlm.speech.decoding.language import Language
from bornlm.speech.decoding.lexicon import Lexicon, make_lexicon
from bornlm.speech.decoding.writing import Weights, WritingRules

if TYPE_CHECKING:
    from bornlm.acceptors.regex import Pattern

_REMEMBERED_CALLS = 16


@dataclass(frozen=True, eq=False)
class CallRules:
    alphabet: Alphabet
    lexicon: Lexicon
    hotwords: Hotwords
    grammar: Grammar

    def arrays(self, weight: float, bonus: float, hotword_bonus: float) -> WritingRules:
        """The bonus is for each word; or for each letter, if the text has no breaks."""
        by_word = self.alphabet.has_words
        weights = Weights(
            weight * self.lexicon.trust, bonus if by_word else 0.0, 0.0 if by_word else bonus, hotword_bonus
        )
        return WritingRules(self.alphabet.spellings, self.lexicon.arrays, self.hotwords.arrays, self.grammar, weights)

    def name_of(self, entry: int) -> str | None:
        """The word that stands for an entry's letters in the text. Word pieces are written as they were spelled."""
        if self.alphabet.kind == Kind.OTHER_PIECES:
            return None
        return self.lexicon.entries[entry][0] if entry >= 0 else self.hotwords.words.get(-entry)


class RuleMaker:
    """`for_call(hotwords, pattern)` remembers its latest results, since most callers repeat themselves."""

    def __init__(self, alphabet: Alphabet, language: Language, lexicon: Lexicon, grades_hotwords: bool) -> None:
        self.alphabet, self.language, self._lexicon = alphabet, language, lexicon
        self._grades_hotwords = grades_hotwords
        self.for_call = lru_cache(_REMEMBERED_CALLS)(self._for_call)

    def _for_call(self, phrases: tuple[str, ...], pattern: "str | Pattern | None") -> CallRules:
        alphabet, lexicon = self.alphabet, self._lexicon
        hotwords = make_hotwords(phrases, alphabet, self.language, self._grades_hotwords)
        if pattern is None:
            return CallRules(alphabet, lexicon, hotwords, no_grammar())
        # A pattern reads the lexicon's entries, so all that it may name must be among them.
        known = {word for word, _ in lexicon.entries}
        added = {Kind.WORDS: hotwords.words.values(), Kind.PHONES: filter(str.strip, alphabet.token_texts)}
        if words := sorted(set(added.get(alphabet.kind, ())) - known):
            entries, closed = lexicon.entries + [(word, word) for word in words], not lexicon.arrays.unknown.allowed
            lexicon = replace(make_lexicon(entries, alphabet, self.language, closed), trust=lexicon.trust)
        return CallRules(alphabet, lexicon, hotwords, make_grammar(pattern, alphabet, lexicon))
