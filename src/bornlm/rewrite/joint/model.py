"""The joint transducer that users hold."""

import heapq
import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import pairwise
from typing import Any
from unicodedata import normalize

import numpy as np

from bornlm import storage
from bornlm.errors import BornlmError
from bornlm.rewrite.joint.file import decode_models, encode_models
from bornlm.rewrite.joint.letters import AdaptedSpelling, adapt, decomposed
from bornlm.rewrite.joint.outputs import OutputFinder, beam_for
from bornlm.rewrite.joint.readings import ReadingModel
from bornlm.rewrite.joint.runs import Runs
from bornlm.rewrite.joint.search import BeamSize
from bornlm.rewrite.sentences import Words, never_saw
from bornlm.rewrite.transducer import Hypothesis, RewriteResult, Transducer
from bornlm.text import Vocabulary
from bornlm.text.vocabulary import SEPARATORS

MOST_SILENT = 8
_NO_OUTPUT = "training saw no way to rewrite it: its symbols were silent, or came only beside others"


@dataclass(frozen=True, eq=False, repr=False)
class JointTransducer(Transducer):
    """A path is a sequence of links, and its weight is the product of each model's probability to that model's power.

    P(output | source) is the weight of the paths that read the source and write the output, over that of all the paths
    that read the source and write something.
    """

    family = "joint"

    links: np.ndarray  # as `readings` describes them, in the direction of training
    models: tuple[ReadingModel, ...]
    most_silent: int  # the most links in a row that had an empty chunk in training
    in_nfd: tuple[bool, bool]  # whether the source's characters, and the target's, are decomposed
    backwards: bool = False

    def __post_init__(self) -> None:
        """Kernels check no bounds, so a transducer whose parts do not fit together is never made."""
        super().__post_init__()
        links, sizes = self.links, [len(self.source_ids), len(self.target_ids)][:: -1 if self.backwards else 1]
        if not (
            links.ndim == 2
            and min(links.shape) > 1
            and links.dtype == np.int32
            and not links[0].any()
            and links.min() >= 0
            and 1 <= links[1:, 0].min() <= links[:, 0].max() <= sizes[0]
            and links[:, 1:].max() <= sizes[1]
            and self.most_silent in range(MOST_SILENT + 1)
        ):
            raise BornlmError("the links do not fit the vocabularies")
        if not (
            self.models and np.array_equal(self.models[0].reading.tokens, np.arange(len(links))[:, None])
        ) or not all(
            len(reading.tokens) == len(links) and 0 <= reading.tokens.min() <= reading.tokens.max() < instrument.symbols
            for reading, instrument in self.models
        ):
            raise BornlmError("the language models do not fit the links")

    @classmethod
    def from_contents(
        cls, source: Vocabulary, target: Vocabulary, training: dict[str, Any], contents: storage.Contents
    ) -> "JointTransducer":
        header, arrays = contents
        source_in_nfd, target_in_nfd = map(bool, header["in_nfd"])
        rest = int(header["most_silent"]), (source_in_nfd, target_in_nfd), bool(header["backwards"])
        return cls(source, target, training, arrays["links"], decode_models(contents), *rest)

    def _contents(self) -> storage.Contents:
        header, arrays = encode_models(self.models)
        header |= {"most_silent": self.most_silent, "in_nfd": self.in_nfd, "backwards": self.backwards}
        return storage.Contents(header, {"links": self.links, **arrays})

    def reversed(self) -> "JointTransducer":
        """The same model, from targets to sources."""
        in_nfd = self.in_nfd[1], self.in_nfd[0]
        return replace(self, source=self.target, target=self.source, in_nfd=in_nfd, backwards=not self.backwards)

    @property
    def longest_source(self) -> float:
        return math.inf

    @cached_property
    def _finder(self) -> OutputFinder:
        return OutputFinder(self.models, self.links, self.most_silent, self.backwards)

    def _as_read(self, words: Words, side: int) -> Words:
        return decomposed(words) if self.in_nfd[side] else words

    def _refusal(self, words: Words) -> str | None:
        return None if self.source.unit == "char" else super()._refusal(words)

    def _decode(self, sentences: Sequence[Words], k: int) -> list[RewriteResult]:
        sentences = list(map(decomposed, sentences)) if self.in_nfd[0] else sentences
        is_known, copies = set(self.source_ids).issuperset, self.target.unit == "char"
        odd = {words: adapt(words, self.source_ids, copies=copies) for words in sentences if not is_known(words)}
        inputs = [words for words in sentences if words not in odd] if odd else list(sentences)
        inputs += [part for spelling in odd.values() if not spelling.unreadable for part in spelling.parts]
        outputs = self._outputs(inputs, k, beam_for(k))
        if k == 1 and (lost := [n for n, found in enumerate(outputs) if not found]):  # all that was likely was empty
            for n, found in zip(lost, self._outputs([inputs[n] for n in lost], k, beam_for(2)), strict=True):
                outputs[n] = found
        results = [RewriteResult(found, None if found else _NO_OUTPUT) for found in outputs]
        if not odd:
            return results
        of_input = dict(zip(inputs, results, strict=True))
        return [self._joined(odd[words], of_input, k) if words in odd else of_input[words] for words in sentences]

    def _outputs(self, inputs: Sequence[Words], k: int, beam: BeamSize) -> list[tuple[Hypothesis, ...]]:
        outputs: list[tuple[Hypothesis, ...]] = [()] * len(inputs)
        for owners, symbols, probabilities in self._finder.find(Runs.of(inputs, self.source_ids), k, beam):
            texts = self.target.decode(*symbols)
            texts = [normalize("NFC", text) for text in texts] if self.in_nfd[1] else texts
            hypotheses = tuple(map(Hypothesis, texts, probabilities.tolist()))
            bounds = np.flatnonzero(np.diff(owners, prepend=-1, append=-1))
            for owner, (start, stop) in zip(owners[bounds[:-1]].tolist(), pairwise(bounds.tolist()), strict=True):
                outputs[owner] = hypotheses[start:stop]
        # Two sequences of segments, or of a letter's parts, can be one text.
        may_repeat = k > 1 and (self.in_nfd[1] or self.target.unit == "segment")
        return [_summed(found, k) for found in outputs] if may_repeat else outputs

    def _joined(self, spelling: AdaptedSpelling, of_input: dict[Words, RewriteResult], k: int) -> RewriteResult:
        """The parts are rewritten independently, so their probabilities multiply."""
        if spelling.unreadable:
            return RewriteResult((), never_saw(spelling.unreadable, "char"))
        if not spelling.parts:
            return RewriteResult((), f"{spelling.remark}, and nothing else is left")
        between = spelling.between
        if self.target.unit != "char":
            between = ["", *[SEPARATORS[self.target.unit]] * (len(spelling.parts) - 1), ""]
        best: tuple[Hypothesis, ...] = (Hypothesis(between[0], 1.0),)
        for part, after in zip(spelling.parts, between[1:], strict=True):
            longer = [
                Hypothesis(head.text + tail.text + after, head.confidence * tail.confidence)
                for rank, head in enumerate(best, 1)
                for tail in of_input[part].outputs[: k // rank]
            ]
            best = _summed(longer, k)
        return RewriteResult(best, None, spelling.remark) if best else RewriteResult((), _NO_OUTPUT)

    def _can_output(self, words: Words) -> bool:
        return all(map(self.target_ids.__contains__, self._as_read(words, 1)))


def _summed(hypotheses: Sequence[Hypothesis], k: int) -> tuple[Hypothesis, ...]:
    """The k likeliest texts."""
    totals: dict[str, float] = {}
    for text, probability in hypotheses:
        totals[text] = totals.get(text, 0.0) + probability
    return tuple(map(Hypothesis._make, heapq.nlargest(k, totals.items(), key=lambda item: item[1])))
