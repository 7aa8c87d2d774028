"""Counting the errors of rescored lattices and tuning their weights, with the code that does so for n-best lists."""

import warnings
from collections.abc import Iterable, Mapping

import numpy as np

from bornlm.errors import BornlmError, BornlmWarning, as_iterator, as_list, check_type
from bornlm.speech.error_rates import WORDS, ErrorMeasure, ErrorReport, compare_choices
from bornlm.speech.lattices.lattice import Lattice
from bornlm.speech.lattices.paths import cheapest_path, closest_path
from bornlm.speech.lattices.rescorer import LatticeRescorer, LatticeText, RescoredLattice
from bornlm.speech.nbest import NBest
from bornlm.speech.rescoring import ScoredLists
from bornlm.speech.tuning import tune

_LIST_LENGTH = 50
_MOST_ROUNDS = 5


def lattice_report(
    results: Iterable[RescoredLattice], references: Mapping[str, str], measure: ErrorMeasure = WORDS
) -> ErrorReport:
    """Before is each lattice's cheapest path, and the oracle is its closest. No result is held on to."""
    check_type("`measure`", measure, ErrorMeasure, "an ErrorMeasure")
    ids, texts = [], []
    for result in as_iterator("`results`", results, "what rescore_all gives"):
        check_type("each of `results`", result, RescoredLattice, "a RescoredLattice")
        lattice = result.lattice
        ids += [lattice.utterance] * 3
        before = lattice.text(lattice.arcs.labels[cheapest_path(lattice)])
        texts += [before, result.text, _closest_text(lattice, references, measure)]
    lists = NBest.of(ids, np.zeros(len(ids)), texts, "the lattices")
    return compare_choices(lists, references, lists.offsets[:-1], lists.offsets[:-1] + 1, measure)


def tune_lattices(
    rescorer: LatticeRescorer,
    lattices: Iterable[Lattice],
    references: Mapping[str, str],
    *,
    weight: float | None = None,
    penalty: float | None = None,
    measure: ErrorMeasure = WORDS,
) -> tuple[float, float]:
    """The weight and the penalty that make the fewest errors on these dev lattices. One that is given stays as it is.

    Each round takes n-best lists from the lattices, pools them with the earlier ones, and tunes on the pool (Och 2003).
    """
    check_type("`rescorer`", rescorer, LatticeRescorer, "a LatticeRescorer")
    check_type("`measure`", measure, ErrorMeasure, "an ErrorMeasure")
    lattices = as_list("`lattices`", lattices, "lattices, as read_kaldi_lattices and read_slf give")
    if not lattices or not all(isinstance(lattice, Lattice) for lattice in lattices):
        raise BornlmError("`lattices` must hold lattices, as read_kaldi_lattices and read_slf give")
    measure.references(_one_row_each([lattice.utterance for lattice in lattices]), references)
    pool: dict[tuple[str, str], LatticeText] = {}
    errors: dict[tuple[float, float], int] = {}
    point = lattices[0].usual_weight if weight is None else weight, 0.0 if penalty is None else penalty
    while not errors or (len(errors) < _MOST_ROUNDS and point not in errors):
        with warnings.catch_warnings(action="ignore", category=BornlmWarning):
            results = list(rescorer.rescore_all(lattices, *point, n=_LIST_LENGTH))
        best = _one_row_each([result.utterance for result in results], [result.text for result in results])
        errors[point] = int(measure.errors(best, references).sum())
        pool |= {(result.utterance, each.text): each for result in results for each in result.texts}
        rows = sorted(pool)  # with ids that are together and in order, the lists keep the order of these rows
        texts, costs, logprobs, lengths, _, _ = zip(*map(pool.__getitem__, rows), strict=True)
        lists = NBest.of([utterance for utterance, _ in rows], costs, texts, "the dev lattices")
        scored = ScoredLists(lists, np.array(logprobs), np.array(lengths))
        point = tune(scored, references, weight=weight, penalty=penalty, measure=measure)
    return min(reversed(errors), key=errors.__getitem__)


def _one_row_each(ids: list[str], texts: list[str] | None = None) -> NBest:
    return NBest.of(ids, np.zeros(len(ids)), texts or [""] * len(ids), "the lattices")


def _closest_text(lattice: Lattice, references: Mapping[str, str], measure: ErrorMeasure) -> str:
    (reference,) = measure.references(_one_row_each([lattice.utterance]), references)
    numbers: dict[str, int] = {}

    def spell(units: list[str]) -> list[int]:
        """Characters get a space before the first word too, which adds no edit when both sides have it."""
        return [numbers.setdefault(unit, len(numbers)) for unit in [" "] * bool(measure.characters and units) + units]

    spellings = [spell(measure.split(word)) for word in lattice.words]
    return lattice.text(lattice.arcs.labels[closest_path(lattice, spellings, spell(reference))])
