import os
import subprocess
import sys
from itertools import pairwise

import numpy as np
import pytest
from oracles import complex_normal, toy_words

from bornlm.compute import planes
from bornlm.instrument.gradient import Batch, Sweep
from bornlm.text import make_corpus
from bornlm.training.batches import Spans, deal
from bornlm.training.free import learner_for, plan
from bornlm.training.processes import Processes
from bornlm.training.settings import TrainingSettings
from bornlm.training.split import TrainingText

SLOTS = np.array([0, 1, 2, 1, 1, 3, 0, 2, 2, 3], np.int32)
BATCH = Batch(np.array([0, 4, 5]), np.array([4, 5, 10]), np.array([1, 0.5, 2]), np.full(3, -1), np.full(3, -1))


def literal_logprob(kraus, start):
    total = 0
    for first, stop, weight in zip(*BATCH[:3], strict=True):
        state = start
        for slot in SLOTS[first:stop]:
            state = sum(k.conj().T @ state @ k for k in kraus[slot])
        total += weight * np.log(np.trace(state).real)
    return total


@pytest.mark.parametrize(("memory", "rank"), [(1, 1), (3, 2), (8, 3), (16, 2), (20, 1), (32, 2)])
@pytest.mark.parametrize(("dtype", "tolerance"), [(np.float64, 1e-6), (np.float32, 1e-3)])
def test_both_back_ends_match_finite_differences(memory, rank, dtype, tolerance):
    random, start = np.random.default_rng(0), np.eye(memory) / memory
    kraus, direction = complex_normal(random, 2, 5, rank, memory, memory) / np.sqrt(memory)
    slope = (literal_logprob(kraus + 1e-6 * direction, start) - literal_logprob(kraus - 1e-6 * direction, start)) / 2e-6

    sweep = Sweep(planes.to_planes(kraus, dtype), planes.pack(start, dtype), 5, threads=2)
    for _ in range(2):  # the second run must not see the first's sums
        logprob = sweep.run(BATCH, SLOTS, planes.pack(start[None], dtype))
    gradient = sweep.total(memory)
    assert logprob == pytest.approx(literal_logprob(kraus, start), rel=tolerance)
    assert np.vdot(gradient, direction).real == pytest.approx(slope, rel=tolerance)

    torch = pytest.importorskip("torch")
    from bornlm.instrument.recurrence import run_windows

    leaf = torch.tensor(kraus, requires_grad=True)
    logprobs, _ = run_windows(leaf, SLOTS, BATCH.stops - BATCH.starts, torch.tensor(start + 0j).expand(3, -1, -1))
    (logprobs * torch.tensor(np.repeat(BATCH.weights, BATCH.stops - BATCH.starts))).sum().backward()
    np.testing.assert_allclose(gradient, leaf.grad.numpy(), atol=tolerance)


WORDS = [f"{first} w{i % 700} {second} w{i % 9}" for i, (first, second) in enumerate(pairwise(toy_words(900)))]


@pytest.mark.parametrize(
    ("unit", "shape"),
    [
        ("char", {"memory": 1, "rank": 1}),
        ("char", {"memory": 16, "order": 2}),
        ("char", {"memory": 9, "rank": 3, "contexts": 1}),
        ("char", {"memory": 3, "order": 7}),
        ("token", {}),
    ],
)
@pytest.mark.parametrize("device", ["cpu", "cuda"])
def test_the_back_ends_take_the_same_steps(unit, shape, device):
    """This covers the hand-derived gradient through the Cholesky factor, and the state carried between windows."""
    torch = pytest.importorskip("torch")
    if device == "cuda" and not torch.cuda.is_available():
        pytest.skip("no GPU")
    lines = [*toy_words(2500), "".join(toy_words(90))] if unit == "char" else [*WORDS, " ".join(WORDS[:150])]
    corpus = make_corpus(lines, unit=unit)
    spans = Spans(corpus.offsets[:-1], corpus.offsets[1:], np.linspace(0.5, 1.4, len(corpus)))
    text, settings = TrainingText(corpus, spans, spans, None), TrainingSettings(batch_tokens=spans.tokens // 4, **shape)
    first, second = (plan(text, settings, np.random.default_rng(0)) for _ in range(2))
    assert first.parameters.depths.max() >= (3 if shape.get("order") == 7 else 0)
    kernels, reference = learner_for(first, None), learner_for(second, Processes(device))
    batches = deal(first.spans, first.steps, np.random.default_rng(0))
    assert any((batch.resumes >= 0).any() for batch in batches)
    for count, batch in enumerate(batches, 1):
        assert kernels.step(batch, count, 0.5) == pytest.approx(reference.step(batch, count, 0.5), rel=1e-4)
    np.testing.assert_allclose(kernels.state()["blocks"], reference.state()["blocks"], atol=2e-3)
    reference.export(second.structure.ngram.own_counts).check()


PORTABLE = """
import numpy as np
from bornlm.compute import planes, vector
from bornlm.compute.algebra import add_effect, inverse_cholesky, push
import numba
vector._WIDE = {wide}
@numba.njit
def both(out, state, operators, work, memory):
    push(out[0], state, operators, work)
    add_effect(out[1], operators, work)
    inverse_cholesky(work[0], out[1], memory)
for memory in (5, 16, 24, 32):
    k = np.random.default_rng(0).normal(size=(2, memory, memory, 2)) @ [1, 1j]
    rho, adjoint = k[0] @ k[0].conj().T, k.conj().swapaxes(1, 2)
    out, work = planes.pack(np.zeros((2, memory, memory))), planes.to_planes(k)
    both(out, planes.pack(rho), planes.to_planes(k), work, memory)
    for found, wanted in zip(planes.unpack(out, memory), [(adjoint @ rho @ k).sum(0), (k @ adjoint).sum(0)]):
        assert abs(found - wanted).max() < 1e-5 * abs(wanted).max()
    lower = np.linalg.cholesky((k @ adjoint).sum(0))
    assert abs(planes.from_planes(work[0], memory) @ lower - np.eye(memory)).max() < 1e-5
print("right")
"""


@pytest.mark.parametrize("wide", [False, True])
def test_the_vector_code_is_right_with_128_bit_registers_and_in_its_widest_tiling(wide):
    environment = {**os.environ, "NUMBA_CPU_NAME": "generic"}
    result = subprocess.run(
        [sys.executable, "-c", PORTABLE.format(wide=wide)], env=environment, capture_output=True, text=True
    )
    assert result.stdout == "right\n", result.stderr
