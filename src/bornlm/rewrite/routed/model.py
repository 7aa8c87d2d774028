"""The routed transducer that users hold."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from bornlm import storage
from bornlm.rewrite.routed.layout import check_arrays
from bornlm.rewrite.routed.lengths import LengthEvidence
from bornlm.rewrite.routed.routes import RouteWeights
from bornlm.rewrite.routed.search import Gains, search
from bornlm.rewrite.sentences import NOUNS, Words, padded, text_of
from bornlm.rewrite.transducer import Hypothesis, RewriteResult, Transducer
from bornlm.text import END

_LEAST_FAMILIARITY = 1e-6  # an output of confidence 0 would be left out


@dataclass(frozen=True, eq=False, repr=False)
class RoutedTransducer(Transducer):
    family = "routed"

    arrays: dict[str, np.ndarray]  # the fields of RouteWeights, and perhaps those of Feedback and LengthEvidence

    def __post_init__(self) -> None:
        super().__post_init__()
        check_arrays(self.arrays, len(self.source_ids) + 1, len(self.target_ids) + 1)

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

    def _decode(self, sentences: Sequence[Words], k: int) -> list[RewriteResult]:
        sources = padded(sentences, self.source_ids, self.longest_source)
        outputs, logprobs = search(self.routes, self._gains(), sources, k)
        confidences = np.exp(np.minimum(logprobs, 0))
        too_long = outputs[:, 0, -1] != END
        if "familiarity" in self.arrays:  # older files have none
            evidence = LengthEvidence(*(self.arrays[name] for name in LengthEvidence._fields))
            confidences *= np.maximum(evidence.familiarity_of(sources), _LEAST_FAMILIARITY)[:, None]
            too_long |= evidence.least_length_of(sources) > self.longest_target
        return list(map(self._result, outputs.tolist(), confidences.tolist(), too_long.tolist()))

    def _result(self, outputs: list[list[int]], confidences: list[float], too_long: bool) -> RewriteResult:
        if too_long:
            longest = f"{self.longest_target} {NOUNS[self.target.unit]}s"
            return RewriteResult((), f"the output runs past {longest}, the most that this model writes")
        names = self.target.names
        return RewriteResult(
            tuple(
                Hypothesis(text_of([names[word] for word in ids[: ids.index(END)]], self.target.unit), confidence)
                for ids, confidence in zip(outputs, confidences, strict=True)
                if confidence and ids[-1] == END
            )
        )

    def _can_output(self, words: Words) -> bool:
        return len(words) <= self.longest_target and all(word in self.target_ids for word in words)

    def _contents(self) -> storage.Contents:
        return storage.Contents({}, self.arrays)
