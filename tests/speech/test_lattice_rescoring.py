"""Rescoring lattices, against the enumeration of their paths."""

from math import log

import numba
import numpy as np
import pytest
from lattice_oracles import (
    ARPA,
    Link,
    model_of,
    path_masses,
    paths,
    random_links,
    slf_on_links,
    text_masses,
    text_of,
)
from oracles import Derived
from rapidfuzz.distance.Levenshtein import distance
from scipy.special import logsumexp

import bornlm
from bornlm import BornlmError, speech
from bornlm.text import Vocabulary

SINGLE = 2e-5
KINDS = ["words", "no memory", "given left", "dense", "characters", "no space"]
pytestmark = pytest.mark.filterwarnings("ignore::bornlm.BornlmWarning")


@pytest.fixture
def read(tmp_path):
    def lattice_of(links, name="u", **scales):
        (path := tmp_path / f"{name}.slf").write_text(slf_on_links(links))
        return next(speech.read_slf(path, **scales))

    return lattice_of


@pytest.fixture
def arpa(tmp_path):
    (path := tmp_path / "old.arpa").write_text(ARPA)
    return path


def check(result, masses, n):
    expected, total = text_masses(masses), logsumexp([mass for _, mass in masses])
    assert result.log_mass == pytest.approx(total, abs=SINGLE)
    assert [each.text for each in result.texts] == list(expected)[:n]
    shares = np.exp(list(expected.values())[:n] - total)
    assert [each.posterior for each in result.texts] == pytest.approx(shares, rel=5 * SINGLE)
    assert all(each.proven for each in result.texts)


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize(("weight", "penalty"), [(1, 0), (0.4, -0.7), (0, 0.3)])
def test_totals_posteriors_and_the_n_best_are_those_of_enumeration(kind, weight, penalty, read):
    rescorer = speech.LatticeRescorer(model := model_of(kind))
    for seed in range(6):
        links = random_links(seed)
        result, masses = (
            rescorer.rescore(read(links), weight, penalty, n=12, words=True),
            path_masses(model, links, weight, penalty),
        )
        check(result, masses, 12)
        for each in result.texts:
            costs = [sum(x.graph + x.acoustic for x in path) for path, _ in masses if text_of(path) == each.text]
            assert each.cost == pytest.approx(-(weight or 1) * logsumexp(np.array(costs) / -(weight or 1)), abs=1e-4)

        best = max((item for item in masses if text_of(item[0]) == result.text), key=lambda item: item[1])[0]
        spoken = [link for link in best if link.word]
        assert [word[:3] for word in result.words] == [(x.word, x.source / 10, x.target / 10) for x in spoken]
        for word, link in zip(result.words, spoken, strict=True):
            middle = (link.source / 10 + link.target / 10) / 2
            heard = [
                m
                for path, m in masses
                if any(x.word == link.word and x.source / 10 <= middle < x.target / 10 for x in path)
            ]
            assert word.confidence == pytest.approx(np.exp(logsumexp(heard) - result.log_mass), rel=5 * SINGLE)


def test_an_arpa_file_scores_a_lattice_as_it_scores_a_text(read, arpa):
    model, links = bornlm.load(arpa), random_links(1)
    check(speech.LatticeRescorer(model).rescore(read(links), n=20), path_masses(model, links), 20)


def test_states_with_many_words_use_the_sums_that_back_off(read):
    names = tuple(sorted(f"w{i}" for i in range(28)))
    model = bornlm.LanguageModel(Vocabulary(names, "token"), Derived(0, 25, 30).instrument())
    random = np.random.default_rng(0)
    links = [
        Link(q, r, word, random.uniform(0, 3), 0.0)
        for q, r, size in [(0, 1, 14), (0, 2, 12), (1, 2, 20), (1, 3, 3), (2, 3, 14)]
        for word in random.choice([*names, "zz", None], size, replace=False)
    ]
    check(speech.LatticeRescorer(model).rescore(read(links), n=30), path_masses(model, links), 30)


def test_costs_far_apart_neither_overflow_nor_hide_a_text(read):
    links = [link._replace(acoustic=3000 * link.acoustic) for link in random_links(2)]
    result = speech.LatticeRescorer(model_of("words")).rescore(read(links), n=10)
    assert [each.text for each in result.texts] == list(text_masses(path_masses(model_of("words"), links)))[:10]


@pytest.mark.parametrize("kind", ["words", "characters", "given left"])
@pytest.mark.parametrize(("weight", "penalty"), [(1, 0), (0.2, 1), (7, -3), (0, 0)])
def test_a_lattice_made_from_a_list_gives_the_lists_answer(kind, weight, penalty, read):
    random, texts = np.random.default_rng(0), ["a b", "a", "", "ab ba a", "a zz b", "a zy b", "b b b b", "ba"]
    rescorer = speech.LatticeRescorer(model_of(kind))
    for costs in random.uniform(0, 12, (5, len(texts))).tolist():
        links, fresh = [], 1
        for text, cost in zip(texts, costs, strict=True):
            states = [0, *range(fresh, fresh := fresh + len(text.split())), 18]
            for i, word in enumerate([*text.split(), None]):
                links.append(Link(states[i], states[i + 1], word, 0.0, cost * (i == 0)))
        expected = speech.rescore(rescorer.model, speech.NBest.of(["u"] * len(texts), costs, texts), weight, penalty)
        best = rescorer.rescore(read(links), weight, penalty).texts[0]
        assert (best.text, best.cost) == (expected["u"], pytest.approx(costs[texts.index(best.text)], abs=1e-4))


@pytest.mark.parametrize("lm_scale", [1, 0.5])
def test_the_old_ngram_is_taken_out_of_every_path(lm_scale, read, arpa):
    old, model = bornlm.load(arpa), model_of("words")
    rescorer = speech.LatticeRescorer(model, old_ngram=arpa)

    def cost(path):
        return sum(lm_scale * x.graph + x.acoustic for x in path) + lm_scale * old.logprob([text_of(path)])[0]

    for seed in range(3):
        links = random_links(seed)
        check(
            rescorer.rescore(read(links, lm_scale=lm_scale), n=8, words=True), path_masses(model, links, cost=cost), 8
        )
    respelled = rescorer.rescore(read([Link(0, 1, "b.", 0, 0)])).texts[0]
    assert (respelled.text, respelled.cost) == ("b", pytest.approx(old.logprob(["b."])[0], abs=1e-4))
    with pytest.raises(BornlmError, match="must be an n-gram"):
        speech.LatticeRescorer(model, old_ngram=model)


def test_a_lattice_that_does_not_fit_is_pruned_and_says_how_much_it_lost(read):
    links = [link._replace(acoustic=3 * link.acoustic) for link in random_links(3, states=60)]
    model, lattice = model_of("words"), read(links)
    assert speech.LatticeRescorer(model).rescore(lattice).lost_mass is None
    losses = [speech.LatticeRescorer(model, memory=gib).rescore(lattice, words=True).lost_mass for gib in (8e-5, 4e-5)]
    assert 0 < losses[0] < losses[1] < 1
    whole, pruned = (speech.LatticeRescorer(model, memory=gib).rescore(lattice, 0) for gib in (1, 1e-5))
    assert pruned.lost_mass == pytest.approx(-np.expm1(pruned.log_mass - whole.log_mass), abs=1e-6)
    with pytest.raises(BornlmError, match="utterance u: even its best path does not fit"):
        speech.LatticeRescorer(model, memory=1e-6).rescore(lattice)


def test_a_long_lattice_gets_an_answer_at_a_cost_that_follows_its_arcs(read):
    rescorer, sizes = speech.LatticeRescorer(model_of("words"), budget=100), []
    condition = rescorer._conditioner.condition
    rescorer._conditioner.condition = lambda *a, **k: sizes.append(len((found := condition(*a, **k)).graph)) or found
    short, long = (rescorer.rescore(read(random_links(0, states))) for states in (100, 1000))
    assert sizes[1] < 12 * sizes[0]
    assert len(long.text) > 5 * len(short.text)
    assert not long.proven


def test_silences_are_left_out_unless_the_model_has_them(read):
    words = ["<s>", "sil", "a", "[NOISE]", "++UM++", "um", "b.", "<unk>", "</s>"]
    lattice = read([Link(q, q + 1, word, 0, 0) for q, word in enumerate(words)])
    assert speech.LatticeRescorer(model_of("words"), silence=["um"]).rescore(lattice).text == "a b <unk>"
    phones = bornlm.LanguageModel(Vocabulary(("a", "b", "b.", "sil"), "token"), model_of("words").instrument)
    assert speech.LatticeRescorer(phones).rescore(lattice).text == "sil a um b. <unk>"
    with pytest.raises(BornlmError, match="other letter case"):
        speech.LatticeRescorer(phones).rescore(read([Link(0, 1, word, 0, 0) for word in ("A", "B", "B.")]))


def test_unknown_words_share_their_probability_when_they_are_most_of_a_lattice(read):
    model, lattice = model_of("words"), read([Link(0, 1, word, 0, 0) for word in ["a", *(f"z{i}" for i in range(30))]])
    known, unknown = model.logprob(["a", "<unk>"])
    assert speech.LatticeRescorer(model).rescore(lattice).log_mass == pytest.approx(np.logaddexp(known, unknown))
    each = speech.LatticeRescorer(model, unknown_cost=2).rescore(lattice, n=2)
    assert each.log_mass == pytest.approx(np.logaddexp(known, unknown - 2 + log(30)))
    assert min(text.logprob for text in each.texts) == pytest.approx(unknown - 2)


@pytest.mark.parametrize("measure", [{}, {"characters": True}, {"symbol_map": {"ab": "a", "zz": ""}}])
def test_the_oracle_is_the_lattices_closest_path(measure, read):
    measure, rescorer = speech.ErrorMeasure(**measure), speech.LatticeRescorer(model_of("words"))
    for seed, reference in enumerate(["a b", "ba ba zz a", "b", "a ab b ba a b a b", "q"] * 2):
        links = random_links(seed)
        result = rescorer.rescore(read(links))
        report, truth = speech.lattice_report([result], {"u": reference}, measure), measure.split(reference)
        cheapest = min(paths(links), key=lambda path: sum(x.graph + x.acoustic for x in path))
        rates = {text: distance(truth, measure.split(text)) / len(truth) for text in map(text_of, paths(links))}
        found = report.error_rate_before, report.error_rate_after, report.error_rate_oracle
        assert found == pytest.approx((rates[text_of(cheapest)], rates[result.text], min(rates.values())))


def test_tuning_finds_weights_that_make_no_errors_if_some_do(read):
    model, rescorer = model_of("words"), speech.LatticeRescorer(model_of("words"))
    links = {f"u{seed}": random_links(seed) for seed in range(12)}
    lattices = [read(each, name) for name, each in links.items()]
    references = {name: next(iter(text_masses(path_masses(model, each, 3, -6)))) for name, each in links.items()}

    def rate(*weights):
        return speech.lattice_report(rescorer.rescore_all(lattices, *weights), references).error_rate_after

    assert rate(1, 0) > 0.2
    assert rate(*speech.tune_lattices(rescorer, lattices, references)) < 0.05
    assert speech.tune_lattices(rescorer, lattices, references, weight=3)[0] == 3


def test_lattices_stream_in_order_on_any_number_of_threads(read, monkeypatch):
    monkeypatch.setattr("bornlm.speech.lattices.rescorer._BATCH", 2)
    rescorer, taken = speech.LatticeRescorer(model_of("words"), memory=0.01), []
    lattices = [read(random_links(seed), f"u{seed}") for seed in range(15)]
    for threads in (1, 2):
        monkeypatch.setattr(numba.config, "NUMBA_NUM_THREADS", threads)
        taken.clear()
        results = rescorer.rescore_all(taken.append(lattice) or lattice for lattice in lattices)
        first = next(results)
        assert len(taken) == 2 * threads
        assert [each.texts for each in (first, *results)] == [rescorer.rescore(each).texts for each in lattices]
    with pytest.raises(BornlmError, match="utterance u0: it has two lattices"):
        list(rescorer.rescore_all(lattices[:1] * 2))
