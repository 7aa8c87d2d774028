"""Models from one's own operators, and the operators of any model."""

from collections.abc import Sequence
from typing import Literal, NamedTuple

import numpy as np
from numpy import ndarray as Array
from numpy.typing import ArrayLike

from bornlm.errors import BornlmError, check_type, yes_or_no
from bornlm.instrument import Instrument
from bornlm.instrument.core import TOLERANCE
from bornlm.model import LanguageModel
from bornlm.text import UNKNOWN, Unit, Vocabulary, make_corpus

# "paper": rho -> K^H rho K, with sum K K^H = I. "textbook", as in Qiskit: rho -> K rho K^H, with sum K^H K = I.
Convention = Literal["paper", "textbook"]

MAX_BYTES = 2 << 30


class KrausOperators(NamedTuple):
    """The arguments of `from_operators`."""

    kraus: Array  # complex: (contexts, symbols, rank, D, D)
    symbols: tuple[str, ...]
    convention: Convention
    unit: Unit
    next_context: Array  # (contexts, symbols)
    start_context: int
    start_state: Array
    saw_unknown: bool


def from_operators(
    kraus: ArrayLike,
    symbols: Sequence[str],
    convention: Convention,
    unit: Unit = "token",
    next_context: ArrayLike | None = None,
    start_context: int = 0,
    start_state: ArrayLike | None = None,
    saw_unknown: bool = False,
) -> LanguageModel:
    """A model from operators shaped (contexts, symbols, rank, D, D), which are checked to form an instrument.

    `symbols` names the second axis. It must hold "</s>", the end; without "<unk>", any other symbol has probability 0.
    `next_context` may be left out for one context, and the start state is I / D unless given. With
    `saw_unknown`, "<unk>" is sampled and matched like any other symbol.
    """
    operators, names = _in_paper_convention(np.asarray(kraus, complex), convention), list(symbols)
    contexts, count, _, memory, _ = operators.shape
    ordinary = [name for name in names if name not in ("</s>", UNKNOWN)]
    read = make_corpus([[name] for name in ordinary], unit=unit).vocabulary.symbols
    if len(set(names)) != len(names) or len(names) != count or "</s>" not in names or set(read) != set(ordinary):
        raise BornlmError(f'the operators need {count} different symbols, in NFC, of which one is "</s>"')
    following = np.asarray(np.zeros((1, count), int) if next_context is None else next_context)
    if following.shape != (contexts, count) or following.dtype.kind not in "iu":
        raise BornlmError(f"next_context must be whole numbers shaped ({contexts}, {count})")
    start = np.asarray(np.eye(memory) / memory if start_state is None else start_state, complex)
    if start.shape != (memory, memory) or not np.allclose(start, start.conj().T, atol=1e-6):
        raise BornlmError(f"the start state must be a Hermitian {memory} x {memory} matrix")

    vocabulary = Vocabulary(read, unit, yes_or_no("saw_unknown", saw_unknown))
    place = {name: i for i, name in enumerate(names)}
    order = [place.get(name, -1) for name in vocabulary.names]
    operators = operators[:, order] * (np.array(order) >= 0)[:, None, None, None]
    instrument = Instrument.from_kraus(operators, following[:, order], start_context, start)
    instrument.check()
    _check_ends(operators, following[:, order])
    return LanguageModel(vocabulary, instrument)


def operators_of(model: LanguageModel, convention: Convention) -> KrausOperators:
    """Every operator of a model, multiplied out. The symbols are "</s>", the vocabulary, then "<unk>".

    An n-gram's contexts are rescaled to sum to one, which those of an ARPA file seldom do exactly.
    """
    check_type("`model`", model, LanguageModel, "a language model")
    instrument, vocabulary = model.instrument, model.vocabulary
    size = 16 * instrument.contexts * instrument.symbols * instrument.rank * instrument.memory**2
    if size > MAX_BYTES:
        raise BornlmError(
            f"the operators would take {size / 1e9:,.1f} GB; model.instrument.kraus(c) gives one context's"
        )
    contexts = range(instrument.contexts)
    kraus = _converted(np.array([instrument.kraus(c) for c in contexts]), convention)
    if instrument.is_ngram:
        kraus /= np.sqrt((np.abs(kraus) ** 2).sum((1, 2), keepdims=True))
    following = np.array([instrument.successors(c) for c in contexts])
    return KrausOperators(
        kraus,
        vocabulary.names,
        convention,
        vocabulary.unit,
        following,
        instrument.start_context,
        instrument.start_state,
        vocabulary.saw_unknown,
    )


def _check_ends(kraus: Array, next_context: Array) -> None:
    """Queries count on every sequence ending. So grow, for each context, the subspace from which it can."""
    adjoint, (contexts, *_, memory) = kraus.conj().swapaxes(-1, -2), kraus.shape
    projectors, known = np.zeros((contexts, memory, memory), complex), -1
    while True:
        after = projectors[next_context]
        after[:, 0] = np.eye(memory)
        values, vectors = np.linalg.eigh((kraus @ after[:, :, None] @ adjoint).sum((1, 2)))
        ending = values > 1e-13
        if ending.all():
            return
        if ending.sum() <= known:
            raise BornlmError('from some states a sequence never ends; give "</s>" a small probability there')
        projectors, known = (vectors * ending[:, None]) @ vectors.conj().swapaxes(1, 2), int(ending.sum())


def _converted(kraus: Array, convention: Convention) -> Array:
    if convention not in ("paper", "textbook"):
        raise BornlmError(f'the convention is "paper" or "textbook", not {convention!r}')
    return kraus if convention == "paper" else kraus.conj().swapaxes(-1, -2)


def _in_paper_convention(kraus: Array, convention: Convention) -> Array:
    if kraus.ndim != 5 or kraus.shape[3] != kraus.shape[4] or not kraus.size:
        raise BornlmError(f"the operators must be shaped (contexts, symbols, rank, D, D), not {kraus.shape}")

    def error(operators: Array) -> float:
        totals = (operators @ operators.conj().swapaxes(-1, -2)).sum((1, 2))
        return float(np.abs(totals - np.eye(kraus.shape[-1])).max())

    operators = _converted(kraus, convention)
    if not (found := error(operators)) < TOLERANCE / 100:
        rule, other = ("K K^H", "textbook") if convention == "paper" else ("K^H K", "paper")
        hint = f'; they fit convention="{other}"' * (error(_converted(operators, "textbook")) < TOLERANCE <= found)
        raise BornlmError(f"the operators do not satisfy sum {rule} = I (they are off by {found:.2g}){hint}")
    return operators
