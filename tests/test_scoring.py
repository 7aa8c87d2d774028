import multiprocessing
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from oracles import Derived, Factored, Literal, all_sequences, densified, spell

import bornlm
from bornlm.instrument import Instrument, sampling, scoring
from bornlm.text import Vocabulary, make_corpus


@pytest.mark.parametrize("memory", [1, 2, 3, 8, 9, 16, 17, 32])
@pytest.mark.parametrize("rank", [1, 2, 3])
@pytest.mark.parametrize("kind", [Literal, Factored, Derived])
def test_probabilities_match_enumeration(memory, rank, kind):
    literal = kind(memory=memory, rank=rank)
    model, sequences = literal.model(), all_sequences([1, 2, 3], 4)
    probabilities = np.exp(model.logprob([spell(model, ids) for ids in sequences]))
    assert probabilities == pytest.approx([literal.probability((*ids, 0)) for ids in sequences], rel=1e-4)
    longer = sum(literal.probability(ids) for ids in all_sequences([1, 2, 3], 5) if len(ids) == 5)
    assert probabilities.sum() + longer == pytest.approx(1, abs=1e-5)


@given(st.integers(0, 99), st.lists(st.integers(1, 3), max_size=8), st.sampled_from([0, 250, 256, 260]))
def test_next_probabilities_sum_to_one_and_match_the_formula(seed, ids, more):
    literal, ids = [Literal, Factored, Derived][seed % 3](seed), ids + [1] * more
    model = literal.model()
    probabilities = list(model.next_probabilities(spell(model, ids)).values())
    assert sum(probabilities) == pytest.approx(1, abs=1e-5)
    assert probabilities == pytest.approx(
        [literal.probability([*ids, w]) / literal.probability(ids) for w in range(4)], rel=1e-3
    )


@given(st.lists(st.tuples(st.sampled_from([0, 20, 255, 256, 257, 280]), st.text("ab", max_size=4)), max_size=30))
def test_sharing_prefixes_changes_no_bit(parts):
    model, lines = Derived().model(), ["a" * n + tail for n, tail in parts]
    assert model.logprob(lines).tolist() == [model.logprob([line])[0] for line in lines]


@given(st.integers(0, 99))
def test_a_factored_instrument_multiplies_out(seed):
    literal = [Factored, Derived][seed % 2](seed)
    for instrument in (literal.instrument(), densified(literal.instrument())):
        instrument.check()
        np.testing.assert_allclose([instrument.kraus(c) for c in range(5)], literal.kraus, atol=1e-5)
        assert [instrument.successors(c).tolist() for c in range(5)] == literal.next_context.tolist()


@pytest.mark.parametrize("kind", [Literal, Factored, Derived])
@pytest.mark.parametrize("device", ["cpu:0", "cuda"])
def test_scoring_in_torch(kind, device):
    torch = pytest.importorskip("torch")
    if device == "cuda" and not torch.cuda.is_available():
        pytest.skip("no GPU")
    model, lines = kind().model(), ["", "abz", "ab" * 50, "b" * 31, "a" * 32]
    for found, wanted in zip(model.surprisal(lines, device=device), model.surprisal(lines), strict=True):
        np.testing.assert_allclose(found, wanted, atol=1e-4)


def test_a_million_symbols_neither_underflow_nor_drift():
    literal = Literal(memory=4)
    ids = np.random.default_rng(0).integers(1, 3, 1_000_000).tolist()
    model = literal.model()
    line = spell(model, ids)
    (surprisal,) = model.surprisal([line])
    # In double precision, with a step as one matrix on vec(rho), and ten steps between renormalisations.
    transfer = np.einsum("cwaij,cwakl->cwjlik", literal.kraus.conj(), literal.kraus).reshape(3, 4, 16, 16)
    context, state, logs = literal.start_context, literal.start.ravel(), []
    follow = literal.next_context.tolist()
    for start in range(0, len(ids), 10):
        for symbol in ids[start : start + 10]:
            state, context = transfer[context, symbol].dot(state), follow[context][symbol]
        trace = state[::5].sum().real
        state = state / trace
        logs.append(np.log(trace))
    assert -surprisal[:-1].sum() == pytest.approx(sum(logs), rel=1e-6)
    assert -surprisal[-101:-1].sum() == pytest.approx(sum(logs[-10:]), abs=1e-4)
    assert sum(model.next_probabilities(line).values()) == pytest.approx(1, abs=1e-5)


@pytest.mark.parametrize("memory", [2, 8, 11])
def test_stored_and_derived_contexts_mix(memory):
    literal = Derived(contexts=30, symbols=12, memory=memory)
    model, random = literal.model(), np.random.default_rng(0)
    assert 5 < len(model.instrument.arrays.left) < 25
    sequences = random.integers(1, 12, (200, 6)).tolist()
    wanted = [np.log(literal.probability([*ids, 0])) for ids in sequences]
    lines = [spell(model, ids).replace("<unk>", "z") for ids in sequences]
    assert model.logprob(lines) == pytest.approx(wanted, abs=1e-3)


def test_returning_to_python_between_any_two_tokens_changes_no_bit(monkeypatch):
    model, lines = Derived().model(), ["abab", "abba", "", "a" * 300, "a" * 299 + "b", "b"]
    wanted = model.logprob(lines).tolist(), model.sample(50, seed=0), model.next_probabilities("abab")
    for module in (scoring, sampling):
        monkeypatch.setattr(module, "steps_in_a_call", lambda model: 1)
    assert (model.logprob(lines).tolist(), model.sample(50, seed=0), model.next_probabilities("abab")) == wanted


def test_parts_that_do_not_fit_never_reach_a_kernel():
    model, larger = Literal().model(), Literal(symbols=8).model()
    corpus = make_corpus(["fedcba"], vocabulary=larger.vocabulary)
    with pytest.raises(bornlm.BornlmError, match="another vocabulary"):
        model.token_logprobs(corpus)
    with pytest.raises(bornlm.BornlmError, match="does not fit"):
        bornlm.LanguageModel(larger.vocabulary, model.instrument)
    with pytest.raises(bornlm.BornlmError, match="an id that its vocabulary lacks"):
        replace(corpus, vocabulary=model.vocabulary)
    with pytest.raises(bornlm.BornlmError, match="offsets must rise"):
        replace(corpus, offsets=np.array([0, 99]))
    with pytest.raises(bornlm.BornlmError, match="numbered from 0 to 2"):
        model.instrument.kraus(3)
    with pytest.raises(bornlm.BornlmError, match="operator that does not exist"):
        replace(model.instrument, bank=model.instrument.bank[:2])


def test_an_impossible_sequence_has_no_probability_and_spoils_no_other():
    kraus = np.sqrt([0.5, 0.5, 0, 0]).reshape(1, 4, 1, 1, 1) + 0j
    instrument = Instrument.from_kraus(kraus, np.zeros((1, 4)), 0, np.eye(1))
    model = bornlm.LanguageModel(Vocabulary(("a", "b"), "char"), instrument)
    assert model.logprob(["aba", "a", "ab"]) == pytest.approx([-np.inf, np.log(0.25), -np.inf])


def test_perplexity_is_pooled_and_counts_the_end():
    literal = Literal()
    p = literal.probability
    result = literal.model().evaluate(["ab", "", "z"])
    total = np.log(p([1, 2, 0]) * p([3, 0]))
    assert (result.tokens, result.sequences, result.oov) == (5, 2, 1)
    assert result.perplexity == pytest.approx(np.exp(-total / 5))
    assert result.perplexity_without_oov == pytest.approx(np.exp(-(total - np.log(p([3]))) / 4))
    assert result.bits_per_token == pytest.approx(-total / 5 / np.log(2))


def test_no_sequences():
    model = Literal().model()
    assert model.logprob([]).shape == (0,)
    assert model.surprisal([]) == []
    with pytest.raises(bornlm.BornlmError, match="no sequences"):
        model.perplexity([])


@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
@pytest.mark.parametrize("method", sorted({"fork", "spawn"} & set(multiprocessing.get_all_start_methods())))
def test_a_model_works_in_a_worker_process(method):
    model = Literal().model()
    lines = model.sample(3000, seed=1)  # enough to have started this process's threads
    with ProcessPoolExecutor(1, multiprocessing.get_context(method)) as pool:
        assert pool.submit(model.logprob, lines).result(60).tolist() == model.logprob(lines).tolist()
        assert pool.submit(model.sample, 3000, seed=1).result(60) == lines


def test_threads_can_share_a_model():
    model = Literal().model()
    lines = model.sample(3000, seed=1)
    with ThreadPoolExecutor(4) as pool:
        assert all((result == model.logprob(lines)).all() for result in pool.map(model.logprob, [lines] * 8))
