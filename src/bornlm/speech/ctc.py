"""A language model for flashlight-text's beam search decoders, which torchaudio's `ctc_decoder` wraps.

A decoder never says which of its states it has dropped, so keeping a model's state for each would grow without end.
Here a decoder's state holds only its last symbol and a link to the state before, and the decoder's own reference counts
free it. The model's states are a cache of the recently used ones; any other is computed again along the links.
"""

import math
from collections.abc import Sequence
from typing import Any

from bornlm.errors import BornlmError, check_type, whole_number
from bornlm.extras import require
from bornlm.model import LanguageModel
from bornlm.model.incremental import Incremental, State
from bornlm.model.mixture import Mixture
from bornlm.speech.acoustic_tokens import USUAL_SEPARATOR, TokenSpeller
from bornlm.text import END

_decoder = require("flashlight.lib.text.decoder", "flashlight")

# Up to this many symbols, one whole distribution costs less than the steps that a beam search asks for.
SMALL_VOCABULARY = 500
# The cache drops what was not used while this many new states were made.
CACHE_SPAN = 1 << 14
# A chain of links is cut at this length, where the model's state is kept for good. This bounds both the work of
# computing a state again and the depth of flashlight's recursion when it frees a chain.
LONGEST_CHAIN = 1024

# A decoder's state, which is an LMState, and a log-probability.
Scored = tuple[Any, float]


class _Prefix:
    """The model's state after some text, and the extensions of it that have been scored."""

    __slots__ = ("by_symbol", "by_token", "links", "logprobs", "state", "symbol")

    def __init__(self, state: State, symbol: int | None, links: int) -> None:
        self.state = state
        self.symbol = symbol  # the last one, or None at the start
        self.links = links  # back to the start of its chain
        self.by_symbol: dict[int, Scored] = {}
        self.by_token: dict[int, Scored] = {}
        self.logprobs: list[float] | None = None


class FlashlightLM(_decoder.LM):  # type: ignore[name-defined]
    """`tokens[i]` is the text of the decoder's index i. Scores are natural logarithms.

    `separator` is the token between words, which is a character model's space. It costs nothing at either end of a
    hypothesis or when repeated, so a finished hypothesis scores `model.logprob` of its plain text. A model that has
    no symbol for it skips it. One instance serves one decoder at a time, and must outlive it.
    """

    def __init__(
        self, model: LanguageModel | Mixture, tokens: Sequence[str], separator: str | None = USUAL_SEPARATOR
    ) -> None:
        super().__init__()
        check_type("`model`", model, LanguageModel | Mixture, "a language model or a mixture")
        speller = TokenSpeller(model.vocabulary, tokens, separator)
        self._model, self._spellings, self._space = Incremental(model), speller.spellings, speller.space
        self._whole = len(model.vocabulary) <= SMALL_VOCABULARY
        self.start()

    def start(self, start_with_nothing: bool = False) -> Any:
        """Begins an utterance, and forgets the last one. The model has only one start, so the flag has no effect."""
        root = _decoder.LMState()
        self._chain_starts: dict[Any, tuple[State, int | None]] = {root: (self._model.start, None)}
        self._recent: dict[Any, _Prefix] = {}
        self._older: dict[Any, _Prefix] = {}
        self._made = 0
        return root

    def score(self, state: Any, token: int) -> Scored:
        """The state after a token, and its log-probability."""
        try:
            return self._recent[state].by_token[token]
        except (KeyError, TypeError):
            pass
        if type(token) is not int or not 0 <= token < len(self._spellings):
            token = whole_number("the index of a token in `tokens`", token, 0, len(self._spellings) - 1)
        prefix, total = self._prefix(state), 0.0
        for place, symbol in enumerate(self._spellings[token]):
            state, logprob = self._extend(state, self._prefix(state) if place else prefix, symbol)
            total += logprob
        scored = prefix.by_token[token] = state, total
        return scored

    def finish(self, state: Any) -> Scored:
        """The state after the end, and its log-probability. A last space is taken back."""
        prefix = self._prefix(state)
        if self._space is None or prefix.symbol != self._space:
            return self._extend(state, prefix, END)
        before = state.children[self._space]
        space_logprob = self._extend(before, self._prefix(before), self._space)[1]
        end, logprob = self.finish(before)
        return end, logprob - space_logprob if space_logprob > -math.inf else 0.0

    def _extend(self, state: Any, prefix: _Prefix, symbol: int) -> Scored:
        if symbol == self._space and prefix.symbol in (None, symbol):
            return state, 0.0
        if scored := prefix.by_symbol.get(symbol):
            return scored
        if self._whole:
            if prefix.logprobs is None:
                prefix.logprobs = self._model.next_logprobs(prefix.state).tolist()
            logprob = prefix.logprobs[symbol]
        else:
            logprob = self._model.step(prefix.state, symbol)[1]
        longer = _decoder.LMState()
        longer.children = {symbol: state}  # an LMState has no other field, so this one holds the link back
        self._made += 1
        if self._made % CACHE_SPAN == 0:
            self._older, self._recent = self._recent, {}
        scored = prefix.by_symbol[symbol] = longer, logprob
        return scored

    def _prefix(self, state: Any) -> _Prefix:
        """From the cache, or else by stepping the model on from the nearest earlier state that is known."""
        if not isinstance(state, _decoder.LMState):
            raise BornlmError(f"`state` must come from `start` or `score`, and this is a {type(state).__name__}")
        steps = []
        while not (prefix := self._recent.get(state) or self._older.get(state)):
            if state in self._chain_starts:
                prefix = _Prefix(*self._chain_starts[state], links=0)
                break
            if len(link := state.children) != 1:
                raise BornlmError("this state is from an earlier utterance; give each decoder its own adapter")
            symbol, before = link.popitem()
            steps.append((state, symbol))
            state = before
        self._recent[state] = prefix
        for state, symbol in reversed(steps):
            prefix = self._recent[state] = _Prefix(self._model.step(prefix.state, symbol)[0], symbol, prefix.links + 1)
            if prefix.links >= LONGEST_CHAIN and symbol != self._space:  # `finish` needs a space's link
                self._chain_starts[state], state.children, prefix.links = (prefix.state, symbol), {}, 0
        return prefix
