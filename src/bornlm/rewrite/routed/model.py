"""The routed transducer that users hold."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from bornlm import storage
from bornlm.rewrite.routed.routes import RouteWeights
from bornlm.rewrite.routed.search import Gains, search
from bornlm.rewrite.sentences import Words, padded
from bornlm.rewrite.transducer import Output, Result, Transducer
from bornlm.text import END


@dataclass(frozen=True, eq=False, repr=False)
class RoutedTransducer(Transducer):
    family = "routed"

    arrays: dict[str, np.ndarray]  # the fields of RouteWeights, and those of Feedback if there is a filter

    def __post_init__(self) -> None:
        if self.routes.lexicon.shape[::2] != (len(self.source_ids) + 1, len(self.target_ids) + 1):
            raise ValueError("the lexicon does not fit the vocabularies")

    @cached_property
    def routes(self) -> RouteWeights:
        return RouteWeights(*(self.arrays[name] for name in RouteWeights._fields))

    @property
    def longest_source(self) -> int:
        return self.routes.position.shape[3]

    @property
    def longest_target(self) -> int:
        return self.routes.position.shape[1] - 1

    def _gains(self) -> Gains | None:
        if "gate" not in self.arrays:
            return None
        from bornlm.rewrite.routed.feedback import Feedback, run  # only this needs numba, which is slow to import

        net = Feedback(*(self.arrays[name] for name in Feedback._fields))
        return lambda sources, outputs, step: run(net, sources, outputs, step).gains

    def _decode(self, sentences: Sequence[Words], k: int) -> list[Result]:
        sources = padded(sentences, self.source_ids, self.longest_source)
        outputs, logprobs = search(self.routes, self._gains(), sources, k)
        confidences = np.exp(np.minimum(logprobs, 0))
        return list(map(self._result, outputs.tolist(), confidences.tolist()))

    def _result(self, outputs: list[list[int]], confidences: list[float]) -> Result:
        if outputs[0][-1] != END:
            return Result((), f"the output runs past {self.longest_target} words, the most that this model writes")
        names = self.target.names
        return Result(
            tuple(
                Output(" ".join([names[word] for word in ids[: ids.index(END)]]), confidence)
                for ids, confidence in zip(outputs, confidences, strict=True)
                if confidence and ids[-1] == END
            )
        )

    def _can_output(self, words: Words) -> bool:
        return len(words) <= self.longest_target and all(word in self.target_ids for word in words)

    def _contents(self) -> storage.Contents:
        return storage.Contents({}, self.arrays)
