"""A language model for flashlight-text's beam search decoders, which torchaudio's `ctc_decoder` wraps."""

import math
from collections.abc import Sequence
from typing import Any

from bornlm.errors import BornlmError, quote
from bornlm.extras import require
from bornlm.model import LanguageModel
from bornlm.speech.incremental import Incremental, State
from bornlm.speech.mixture import Mixture
from bornlm.text import END

_decoder = require("flashlight.lib.text.decoder", "flashlight")

# Up to this many symbols, one whole distribution costs less than the steps that a beam search asks for.
SMALL_VOCABULARY = 500
_SILENCE = -1


class _Prefix:
    """What is known of one decoder state. Most fall out of the beam at once, so `state` is computed on first use."""

    __slots__ = ("before", "children", "logprobs", "state", "symbol")

    def __init__(self, before: State, symbol: int, state: State | None = None) -> None:
        self.before, self.symbol, self.state = before, symbol, state
        self.children: dict[int | None, tuple[Any, float]] = {}  # by token
        self.logprobs: list[float] | None = None


class FlashlightLM(_decoder.LM):  # type: ignore[name-defined]
    """`tokens[i]` is the model's symbol for the decoder's index i. Scores are natural logarithms.

    `separator` is the token between words, which is a character model's space. It costs nothing at either end of a
    hypothesis or when repeated, so a finished hypothesis scores `model.logprob` of its plain text. A model that has
    no symbol for it skips it. One instance serves one decoder at a time, and must outlive it.
    """

    def __init__(self, model: LanguageModel | Mixture, tokens: Sequence[str], separator: str = "|") -> None:
        super().__init__()
        self._model = Incremental(model)
        vocabulary = model.vocabulary
        space = next((self._model.index(s) for s in (" ", separator) if s in vocabulary.symbols), _SILENCE)
        # An acoustic model's own "</s>" is just a token that the language model does not know.
        self._symbols = [space if t == separator else self._model.index(t) or vocabulary.unknown for t in tokens]
        self._space = space
        self._whole = len(vocabulary) <= SMALL_VOCABULARY
        self._prefixes: dict[Any, _Prefix] = {}
        unknown = [token for token, symbol in zip(tokens, self._symbols, strict=True) if symbol == vocabulary.unknown]
        # Blanks and markers, such as "<pad>" and "[UNK]", are expected to be unknown.
        unknown = [token for token in unknown if token[:1] + token[-1:] not in ("<>", "[]")]
        if len(unknown) > max(1, len(tokens) / 2):
            raise BornlmError(
                f"{len(unknown):,} of {len(tokens):,} tokens are unknown to the model, such as "
                f"{', '.join(map(quote, unknown[:5]))}; give each as one of its symbols, in its letter case"
            )

    def start(self, start_with_nothing: bool = False) -> Any:
        """Begins an utterance, and forgets the last one. The model has only one start, so the flag has no effect."""
        root = _decoder.LMState()
        self._prefixes = {root: _Prefix(self._model.start, self._space, self._model.start)}
        return root

    def score(self, state: Any, token: int | None) -> tuple[Any, float]:
        """The state after a token, or for None after the end, and its log-probability."""
        try:
            prefix = self._prefixes[state]
        except KeyError:
            raise BornlmError("this state is from an earlier utterance; give each decoder its own adapter") from None
        return prefix.children.get(token) or self._extend(state, prefix, token)

    def finish(self, state: Any) -> tuple[Any, float]:
        return self.score(state, None)

    def _extend(self, state: Any, prefix: _Prefix, token: int | None) -> tuple[Any, float]:
        symbol = END if token is None else self._symbols[token]
        if symbol == self._space and symbol in (_SILENCE, prefix.symbol):
            prefix.children[token] = state, 0.0
            return state, 0.0
        if prefix.state is None:
            prefix.state = self._model.step(prefix.before, prefix.symbol)[0]
        if self._whole:
            if prefix.logprobs is None:
                prefix.logprobs = self._model.next_logprobs(prefix.state).tolist()
            after, logprob = None, prefix.logprobs[symbol]
        else:
            after, logprob = self._model.step(prefix.state, symbol)
        child = prefix.children[token] = _decoder.LMState(), logprob
        longer = self._prefixes[child[0]] = _Prefix(prefix.state, symbol, after)
        if symbol == self._space:  # should the hypothesis end here, the space is taken back
            end, ending = self.finish(state)
            longer.children[None] = end, ending - logprob if logprob > -math.inf else 0.0
        return child
