"""Rescoring a lattice with a model, exactly.

With the weight W and the penalty P, a text has the mass

    P_model(text) * sum over its paths of exp(-(cost + P * length) / W)

For a text with one path, as in an n-best list, the most mass means the least cost - W * logprob + P * length.
"""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property, partial
from itertools import islice
from math import exp
from typing import NamedTuple

import numpy as np
from numpy import ndarray as Array

from bornlm.compute.threads import map_in_parallel, thread_count
from bornlm.errors import (
    BornlmError,
    Source,
    TooLargeError,
    as_iterator,
    as_list,
    check_type,
    finite_number,
    whole_number,
    yes_or_no,
)
from bornlm.free_memory import available_memory
from bornlm.inference.conditioning import ConditionedModel, Conditioner
from bornlm.inference.forward import ForwardPass
from bornlm.instrument import Instrument
from bornlm.model import LanguageModel, load
from bornlm.model.evaluation import sequence_totals
from bornlm.queries.search import LEVEL_COST, MAX_MATCHES, best_texts
from bornlm.speech.decoding.transcripts import Word
from bornlm.speech.lattices.lattice import NO_WORD, Lattice
from bornlm.speech.lattices.old_ngram import without_ngram
from bornlm.speech.lattices.paths import cheapest_path, prunings
from bornlm.speech.lattices.spelling import SpelledLattice, Speller, word_clock
from bornlm.speech.lattices.words import fitted_words, unknown_word_costs
from bornlm.text import report_unseen
from bornlm.text.corpus import Unseen

BUDGET = 20_000  # prefixes
MEMORY = 1.0  # GiB, for one lattice's environments
_WORTH_PROVING = 0.01  # the best text's posterior times the budget, below which no proof is tried
_BATCH = 32  # lattices for each thread, between two deliveries of results


class LatticeText(NamedTuple):
    text: str
    cost: float  # the lattice's, over all its paths: -W log of the sum of exp(-cost / W)
    logprob: float  # the model's, with the end
    length: int  # in the model's symbols
    posterior: float  # its share of the mass of all texts
    proven: bool  # whether it is certain that no text which is missing from the list beats it


@dataclass(frozen=True, eq=False)
class RescoredLattice:
    """Logarithms are natural."""

    lattice: Lattice  # as it was read, but without its silences
    weight: float
    texts: tuple[LatticeText, ...]  # best first
    words: tuple[Word, ...]  # of the best text, if asked for; the times are NaN if the lattice has none
    log_mass: float  # of all texts
    lost_mass: float | None  # if it was pruned: the share of the paths that went, as estimated before rescoring
    unseen: Unseen  # in the best text

    @property
    def utterance(self) -> str:
        return self.lattice.utterance

    @property
    def text(self) -> str:
        return self.texts[0].text

    @property
    def proven(self) -> bool:
        return self.texts[0].proven


class _Scoring(NamedTuple):
    conditioner: Conditioner
    temperature: float  # by which the lattice's costs are divided
    symbol_weight: float  # the logarithm of each symbol's
    word_costs: Array

    def weights(self, lattice: Lattice) -> Array:
        """The logarithm of each arc's."""
        return -lattice.arcs.costs / self.temperature - self.word_costs[lattice.arcs.labels]


class _Solved(NamedTuple):
    lattice: Lattice
    spelled: SpelledLattice
    conditioned: ConditionedModel
    lost_mass: float | None


class LatticeRescorer:
    """It never changes, so threads can share it.

    Args:
        model: Of words or phones, or of the characters that spell them.
        old_ngram: The first pass's language model, or its ARPA file, to take out of the costs.
        silence: More words to leave out of every text. The usual ones are left out unless the model knows them.
        unknown_cost: What is taken from <unk>'s log-probability for each unknown word. By default that is 0, but if
            they are most of a lattice's words they share that probability equally.
        budget: How many prefixes the search may extend, to prove a lattice's best texts.
        memory: In GiB. A lattice whose exact solution needs more is pruned.
    """

    def __init__(
        self,
        model: LanguageModel,
        *,
        old_ngram: LanguageModel | Source | None = None,
        silence: Iterable[str] = (),
        unknown_cost: float | None = None,
        budget: int = BUDGET,
        memory: float = MEMORY,
    ) -> None:
        check_type("`model`", model, LanguageModel, "one language model, since a mixture has no exact sum over paths")
        self.model, self._speller, self._budget = model, Speller(model.vocabulary), whole_number("budget", budget, 1)
        self._silence = [silence] if isinstance(silence, str) else as_list("`silence`", silence, "a list of words")
        for word in self._silence:
            check_type("each word in `silence`", word, str, "a str")
        self._unknown_cost = None if unknown_cost is None else finite_number("`unknown_cost`", unknown_cost)
        if not 0 < finite_number("`memory`", memory) < 1e6:
            raise BornlmError(f"`memory` is a number of GiB above 0, not {memory}")
        self._most_bytes = int(memory * (1 << 30)) + 1
        self._old = old_ngram if old_ngram is None or isinstance(old_ngram, LanguageModel) else load(old_ngram)
        if self._old and not (self._old.instrument.is_ngram and self._old.vocabulary.unit == "token"):
            raise BornlmError("`old_ngram` must be an n-gram of the lattices' words, such as an ARPA file holds")
        self._conditioner = Conditioner(model.instrument, model.vocabulary, as_scored=True)

    def rescore(
        self, lattice: Lattice, weight: float | None = None, penalty: float = 0.0, *, n: int = 1, words: bool = False
    ) -> RescoredLattice:
        """The `n` best texts, and with `words` the best one's times and confidences. The weight is usually 1."""
        check_type("`lattice`", lattice, Lattice, "a Lattice, as read_kaldi_lattices and read_slf give")
        weight = lattice.usual_weight if weight is None else finite_number("`weight`", weight)
        penalty, n = finite_number("`penalty`", penalty), whole_number("n", n, 1, MAX_MATCHES)
        if weight < 0:
            raise BornlmError(f"for lattices, `weight` must be at least 0, not {weight:g}")
        vocabulary, temperature = self.model.vocabulary, weight or 1.0
        original, names = lattice, fitted_words(lattice, vocabulary, self._silence)
        lattice = original.renamed(names)
        word_costs = unknown_word_costs(lattice, vocabulary, self._unknown_cost)
        conditioner = self._conditioner if weight else self._flat
        scoring = _Scoring(conditioner, temperature, -penalty / temperature, word_costs * (weight > 0))
        solved = self._solve(original, names, scoring)
        if (total := solved.conditioned.log_mass) == -np.inf:
            raise lattice.error("the model gives the probability 0 to all its texts; use one that has <unk>")
        # However long the texts are, the first beam gets to their end.
        depth = solved.spelled.table.longest
        budget = max(self._budget, (depth + 2) * max(n, LEVEL_COST))
        search = best_texts(solved.conditioned, n, budget, least_share=_WORTH_PROVING / self._budget)
        found = [self._speller.words_of(labels) for labels in search.found]
        corpus = self._speller.encode(lines := list(map(lattice.text, found)))
        logprobs, lengths = sequence_totals(corpus, self.model.token_logprobs(corpus)), np.diff(corpus.offsets) - 1
        logprobs -= [word_costs[text].sum() for text in found]
        masses = np.array(list(search.found.values()))
        costs = temperature * ((logprobs if weight else 0) - masses) - penalty * lengths
        texts = tuple(
            LatticeText(line, cost, logprob, length, min(exp(mass - total), 1.0), search.is_proven(mass))
            for line, cost, logprob, length, mass in zip(
                lines, *(array.tolist() for array in (costs, logprobs, lengths, masses)), strict=True
            )
        )
        unseen = corpus.unseen if len(lines) == 1 else self._speller.encode(lines[:1]).unseen
        timed = _timed_words(solved, found[0]) if yes_or_no("words", words) else ()
        return RescoredLattice(lattice, weight, texts, timed, total, solved.lost_mass, unseen)

    def rescore_all(
        self,
        lattices: Iterable[Lattice],
        weight: float | None = None,
        penalty: float = 0.0,
        *,
        n: int = 1,
        words: bool = False,
    ) -> Iterator[RescoredLattice]:
        """`rescore` for each in turn, on all cores. Only a few lattices are held at once."""
        waiting = as_iterator("`lattices`", lattices, "lattices, as read_kaldi_lattices and read_slf give")
        threads = thread_count(available_memory(), least=2.5 * self._most_bytes)
        seen, unseen = set(), Unseen()
        rescore = partial(self.rescore, weight=weight, penalty=penalty, n=n, words=words)
        while results := map_in_parallel(rescore, islice(waiting, _BATCH * threads), threads):
            for result in results:
                if result.utterance in seen:
                    raise result.lattice.error("it has two lattices; give each an id of its own")
                seen.add(result.utterance)
                unseen += result.unseen
                yield result
        report_unseen(unseen, self.model.vocabulary, "the best texts", may_refuse=False)

    @cached_property
    def _flat(self) -> Conditioner:
        """For the weight 0: an n-gram that gives every text the weight 1."""
        kraus = np.ones((1, len(self.model.vocabulary), 1, 1, 1))
        instrument = Instrument.from_kraus(kraus, np.zeros(kraus.shape[:2]), 0, np.eye(1))
        return Conditioner(instrument, self.model.vocabulary, as_scored=True)

    def _solve(self, lattice: Lattice, names: list[str], scoring: _Scoring) -> _Solved:
        """The whole lattice if it fits, or else as much of it as does. The old n-gram reads the words' old names."""
        for part, lost_mass in self._prunings(lattice, names, scoring):
            with suppress(TooLargeError):
                part = (without_ngram(part, self._old) if self._old else part).renamed(names)
                spelled = self._speller.spell(part, scoring.weights(part), scoring.symbol_weight)
                conditioned = scoring.conditioner.condition(spelled.table, threads=1, most_bytes=self._most_bytes)
                return _Solved(part, spelled, conditioned, lost_mass)
        raise lattice.error("even its best path does not fit in `memory`; raise that")

    def _prunings(
        self, lattice: Lattice, names: list[str], scoring: _Scoring
    ) -> Iterator[tuple[Lattice, float | None]]:
        """The lattice, and then ever fewer of its arcs: those with the highest posteriors. Each with the share lost.

        The posteriors are the first pass's. Unless its model is to be replaced, the new one's unigrams count too.
        """
        yield lattice, None
        fitted = lattice.renamed(names)
        symbols, bounds = self._speller.spellings(fitted)
        unigrams = np.log(np.maximum(scoring.conditioner.operators.arrays.automaton.weights[symbols], 1e-30))
        by_word = np.diff(np.append(0, np.cumsum(unigrams * (not self._old) + scoring.symbol_weight))[bounds])
        yield from prunings(lattice, scoring.weights(fitted) + np.append(by_word, 0)[fitted.arcs.labels])


def _timed_words(solved: _Solved, text: list[int]) -> tuple[Word, ...]:
    """Each word has the times of the text's best path, and the posterior that it is being said halfway through them."""
    lattice, arcs, clock = solved.lattice, solved.lattice.arcs, word_clock(solved.lattice)
    flows = ForwardPass(solved.conditioned).arc_flows()
    posteriors = np.bincount(solved.spelled.originals + 1, flows, len(arcs.costs) + 1)[1:]
    order, path, words = np.argsort(arcs.spoken, kind="stable"), cheapest_path(lattice, text), []
    bounds = np.searchsorted(arcs.spoken[order], np.arange(len(lattice.words) + 1))
    for arc in path[arcs.spoken[path] != NO_WORD]:
        word, start, end = arcs.spoken[arc], float(clock[arcs.sources[arc]]), float(clock[arcs.targets[arc]])
        same, middle = (
            order[bounds[word] : bounds[word + 1]],
            start + 0.5 if lattice.times is None else (start + end) / 2,
        )
        starts, ends = clock[arcs.sources[same]], clock[arcs.targets[same]]
        heard = (starts <= middle) & (middle < ends) if end > start else (starts == start) & (ends == end)
        times = (np.nan, np.nan) if lattice.times is None else (round(start, 6), round(end, 6))
        words.append(Word(lattice.words[word], *times, min(float(posteriors[same[heard]].sum()), 1.0)))
    return tuple(words)
