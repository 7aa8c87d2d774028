"""Basile and Tamburini's model: the gradient's speed, the two optimisers, and perplexity against D and p."""

from functools import partial, reduce
from pathlib import Path

import numpy as np
from common import parser, print_table, read_data, timed
from scipy.stats import unitary_group

import bornlm
from bornlm import appendix
from bornlm.text import make_corpus


def literal_gradient(U: appendix.Unitaries, rho: np.ndarray, words: list[int], powers: dict) -> np.ndarray:
    """Equation (6) as it is printed, from left to right. Each word's V^{<j} and V^{>j} are given."""
    size, count = len(rho), len(U.phases)
    Q = [np.eye(size, dtype=complex)[w :: U.words] for w in words]
    T = [powers[w][0][count][w :: U.words, words[k + 1] :: U.words] for k, w in enumerate(words[:-1])]

    def chain(matrices: list[np.ndarray]) -> np.ndarray:
        return reduce(np.matmul, matrices, np.eye(U.memory))

    R, G = appendix.R(U, rho, words[0]), np.zeros_like(U.eigenvectors)
    for j, S in enumerate(U.eigenvectors):
        for k, w in enumerate(words[:-1]):
            lesser, greater = powers[w][0][j], powers[w][1][j]
            inner = lesser.conj().T @ Q[k].T @ chain(T[:k]).conj().T @ R @ chain(T) @ chain(T[k + 1 :]).conj().T
            G[j] += (S.conj().T @ (inner @ Q[k + 1] @ greater.conj().T) @ S) * appendix.C(U, j, U.alpha[w, j])
        G[j] = 2 * S @ G[j] @ S.conj().T
    return G


def gradient_speed(folder: Path) -> None:
    corpus, random = make_corpus(read_data(folder, "english-tags").train), np.random.default_rng(0)
    rows = random.choice(len(corpus), 128, replace=False)
    batch = [corpus.symbols[corpus.offsets[i] : corpus.offsets[i + 1]].tolist() for i in rows]
    words = len(corpus.vocabulary) - 1
    size = 8 * words
    U = appendix.Unitaries(
        unitary_group.rvs(size, 4, random), random.uniform(-3, 3, (4, size)), random.normal(size=(words, 4))
    )
    rho = np.eye(size) / size
    fast = timed(partial(appendix.gradient, U, rho, batch), 5)[1]

    few, powers, seconds = [sequence for sequence in batch if 12 <= len(sequence) <= 20][:2], {}, 0.0
    for sequence in few:
        for w in set(sequence) - powers.keys():
            factors = [np.eye(size), *(U.power(j, a) for j, a in enumerate(U.alpha[w])), np.eye(size)]
            powers[w] = (
                [reduce(np.matmul, factors[: j + 1]) for j in range(5)],
                [reduce(np.matmul, factors[j + 2 :]) for j in range(4)],
            )
        literal, taken = timed(partial(literal_gradient, U, rho, sequence, powers))
        np.testing.assert_allclose(literal, appendix.gradient(U, rho, [sequence]), atol=1e-6 * abs(literal).max())
        seconds += taken
    scaled = seconds * sum(len(sequence) - 1 for sequence in batch) / sum(len(sequence) - 1 for sequence in few)
    print_table(
        ["Literal (6), scaled, s", "`gradient`, s", "Ratio"],
        [[f"{scaled:.0f}", f"{fast:.3f}", f"{scaled / fast:,.0f}"]],
    )


def optimisers(folder: Path) -> None:
    data, rows = read_data(folder, "names"), []
    for memory in (4, 8):
        for optimiser in ("adam", "cayley"):
            train = partial(bornlm.train, unit="char", family="paper", memory=memory, optimiser=optimiser)
            train(data.train[:3], epochs=1)
            model, seconds = timed(partial(train, data.train, data.dev))
            rows.append([memory, optimiser, f"{model.training['dev_perplexity']:.2f}", f"{seconds:.1f}"])
    print_table(["D", "Optimiser", "Dev perplexity on names", "Seconds"], rows)


def perplexities(folder: Path) -> None:
    def cell(name: str, **options: object) -> str:
        data = read_data(folder, name)
        return f"{bornlm.train(data.train, data.dev, unit=data.unit, **options).perplexity(data.test):.2f}"

    def row(name: str, memory: int) -> list[object]:
        paper = partial(cell, name, family="paper", memory=memory)
        slow = memory == 16 and name == "english-tags"
        return [
            *(name, memory),
            *("" if slow and count != 4 else paper(unitaries=count) for count in (1, 2, 4, 8)),
            *(paper(**option) if memory == 8 else "" for option in ({"start": "paper"}, {"learn_alpha": False})),
            *(cell(name, memory=memory, rank=rank, order=2) for rank in (1, 2)),
        ]

    print_table(
        ["Corpus", "D", "p = 1", "2", "4", "8", "4, paper's start", "4, fixed alpha", "`free`, r = 1", "r = 2"],
        (row(name, memory) for name in ("english-tags", "names") for memory in (1, 2, 4, 8, 16)),
    )


if __name__ == "__main__":
    parts = {"gradient": gradient_speed, "optimisers": optimisers, "perplexities": perplexities}
    arguments = parser(__doc__)
    arguments.add_argument("--only", nargs="+", choices=list(parts), default=list(parts))
    options = arguments.parse_args()
    for part in options.only:
        parts[part](options.data)
