"""The CTC decoder that users hold."""

import os
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from itertools import groupby
from typing import TYPE_CHECKING, Any

import numpy as np

from bornlm.errors import Source, as_list, finite_number
from bornlm.model import LanguageModel, load
from bornlm.model.mixture import Mixture
from bornlm.speech.decoding.alphabet import Alphabet, Kind
from bornlm.speech.decoding.emissions import frame_blocks
from bornlm.speech.decoding.files import read_lexicon, read_tokens
from bornlm.speech.decoding.language import Language
from bornlm.speech.decoding.lexicon import given_lexicon, model_lexicon
from bornlm.speech.decoding.rules import RuleMaker
from bornlm.speech.decoding.searcher import Searcher, SearchSettings, named_batch
from bornlm.speech.decoding.stream import Stream
from bornlm.speech.decoding.tokens import AcousticTokens
from bornlm.speech.decoding.transcripts import Transcript

if TYPE_CHECKING:
    from bornlm.acceptors.regex import Pattern

WEIGHT, BONUS, HOTWORD_BONUS = 1.0, 1.0, 8.0
BEAM, MARGIN = 100, 16.0


class Decoder:
    """Finds the text with the highest log P(emissions' alignments) + weight * log P(text) + bonus * words.

    `model` reads words, characters, word pieces or phones. It may be a mixture, the path of a model or ARPA file, or
    None. `tokens` are the acoustic model's: a list, a dict of their indices, or a path. With a `lexicon`, which is a
    list or a path, only its words are written. `beam` hypotheses are kept, none of them more than `margin` nats below
    the best. `blank` and `separator` are needed only if they have unusual names. Threads can share a decoder.
    """

    def __init__(
        self,
        model: LanguageModel | Mixture | Source | None,
        tokens: Iterable[str] | Mapping[str, int] | Source,
        *,
        weight: float | None = None,
        bonus: float | None = None,
        beam: int = BEAM,
        margin: float = MARGIN,
        lexicon: Iterable[str | Sequence[str]] | Source | None = None,
        hotword_bonus: float = HOTWORD_BONUS,
        blank: str | int | None = None,
        separator: str | None = None,
        frame_seconds: float = 0.02,
    ) -> None:
        model = load(model) if isinstance(model, str | os.PathLike) else model
        tokens = read_tokens(tokens) if isinstance(tokens, str | os.PathLike) else _copied("`tokens`", tokens)
        words = read_lexicon(lexicon) if isinstance(lexicon, str | os.PathLike) else lexicon
        words = None if words is None else _copied("`lexicon`", words)
        self.settings = SearchSettings(
            weight=WEIGHT if weight is None else weight,
            bonus=BONUS * (model is not None) if bonus is None else bonus,
            hotword_bonus=hotword_bonus,
            beam=beam,
            margin=margin,
            token_floor=-0.6 * finite_number("`margin`", margin),
            frame_seconds=frame_seconds,
        )
        language = Language.of(model)
        self._alphabet = alphabet = Alphabet(AcousticTokens(tokens, blank, separator), language.vocabulary)
        known = model_lexicon(alphabet, language) if words is None else given_lexicon(words, alphabet, language)
        self._searcher = Searcher(RuleMaker(alphabet, language, known, grades_hotwords=True))
        self.trust = known.trust  # a factor on `weight`: under 1 if the model seldom expects the lexicon's words
        self._remake = partial(Decoder, model, tokens, lexicon=words, blank=blank, separator=separator)

    def __reduce__(self) -> tuple[Any, ...]:
        return self._remake, (), {"settings": self.settings}

    def __repr__(self) -> str:
        return f"Decoder(weight={self.weight:g}, bonus={self.bonus:g}, beam={self.settings.beam})"

    @property
    def weight(self) -> float:
        return self.settings.weight

    @property
    def bonus(self) -> float:
        return self.settings.bonus

    def with_weights(self, weight: float, bonus: float) -> "Decoder":
        """Another decoder, which shares all else with this one."""
        other = object.__new__(Decoder)
        vars(other).update(vars(self), settings=replace(self.settings, weight=weight, bonus=bonus))
        return other

    def decode(
        self, emissions: Any, *, hotwords: Iterable[str] | None = None, pattern: "str | Pattern | None" = None
    ) -> Transcript:
        """The best text for logits or log-probabilities of the shape (frames, tokens), from numpy or torch.

        Each of the `hotwords`, which are words or phrases, earns a bonus. The text matches `pattern`.
        """
        return self.nbest(emissions, 1, hotwords=hotwords, pattern=pattern)[0]

    def nbest(
        self, emissions: Any, n: int, *, hotwords: Iterable[str] | None = None, pattern: "str | Pattern | None" = None
    ) -> list[Transcript]:
        """Up to `n` different texts, the best first."""
        searcher, settings = self._searcher, self.settings.for_lists(n)
        return searcher.best(emissions, searcher.rules(hotwords, pattern), settings, n)

    def decode_batch(
        self,
        batch: Iterable[Any],
        lengths: Iterable[int] | None = None,
        *,
        hotwords: Iterable[str] | None = None,
        pattern: "str | Pattern | None" = None,
    ) -> list[Transcript]:
        """`decode` for each array, on all cores. A padded batch needs the `lengths` of its utterances, in frames."""
        lists = self.nbest_lists(named_batch(batch, lengths), 1, hotwords=hotwords, pattern=pattern)
        return [best for (best,) in lists.values()]

    def nbest_lists(
        self,
        utterances: Mapping[str, Any],
        n: int,
        *,
        hotwords: Iterable[str] | None = None,
        pattern: "str | Pattern | None" = None,
    ) -> dict[str, list[Transcript]]:
        """`nbest` for the emissions of each id, on all cores."""
        searcher, settings = self._searcher, self.settings.for_lists(n)
        return searcher.best_of_each(utterances, searcher.rules(hotwords, pattern), settings, n)

    def stream(self, *, hotwords: Iterable[str] | None = None, pattern: "str | Pattern | None" = None) -> Stream:
        """An utterance of any length, to feed a few frames at a time."""
        searcher = self._searcher
        search = searcher.start(searcher.rules(hotwords, pattern), self.settings)
        return Stream(search, lambda search: searcher.finish(search, 1)[0])

    def greedy(self, emissions: Any) -> str:
        """The text of each frame's most probable token, with no search and no model."""
        alphabet, best = self._alphabet, []
        for blanks, tokens in frame_blocks(emissions, alphabet.tokens):
            best += np.where(blanks >= tokens.max(1), -1, tokens.argmax(1)).tolist()
        between = " " if alphabet.kind == Kind.PHONES else ""
        return " ".join(between.join(alphabet.token_texts[token] for token, _ in groupby(best) if token >= 0).split())

    def length_of(self, text: str) -> int:
        """How many times a text earns the bonus: for each word, or for each letter if the tokens mark no words."""
        return len(text.split()) if self._alphabet.has_words else len(text)

    def comparable(self, text: str) -> str:
        """The text as errors are counted in it: in lower case, unless the model has both cases."""
        return text if self._alphabet.has_both_cases else text.lower()


def _copied(name: str, values: Any) -> Any:
    """A copy that can be pickled, even of an iterator. A set stays one, since it has no order."""
    if isinstance(values, Mapping | set | frozenset):
        return dict(values) if isinstance(values, Mapping) else frozenset(values)
    return as_list(name, values, "a list of str, or the path of a file")
