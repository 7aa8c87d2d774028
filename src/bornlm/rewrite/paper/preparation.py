"""Chen's preparation of a sentence s_1 ... s_m as a state:

    |phi> = sum over k of P(t_k) exp(i theta_k) |s_k>,    P(t) = exp(i H' t)

With H' = I, theta_k = 0 and t_k = (k - 1) 2 pi / (m + 2), it is his equation (7.1).
"""

import json
import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, fields
from functools import cached_property
from typing import Any

import numpy as np
from numpy import ndarray as Array

from bornlm.errors import BornlmError, quote
from bornlm.text import Source, read_lines, source_name

LONGEST = 200  # words in a sentence


@dataclass(frozen=True)
class Preparation:
    """The defaults give equation (7.1). Angles are in radians, and hbar is 1."""

    energies: Mapping[str, float] = field(default_factory=dict)  # a word's lambda, on the diagonal of H'; else 1
    phases: Mapping[str, float] = field(default_factory=dict)  # a word's own part of theta_k; else 0
    times: Sequence[float] = ()  # t_k for each position
    position_phases: Sequence[float] = ()  # a position's part of theta_k
    mixing: Sequence[Sequence[Any]] = ()  # (word, other word, real, imaginary): an entry of H' off its diagonal

    def __post_init__(self) -> None:
        for name, (form, convert) in _FORMS.items():
            try:
                object.__setattr__(self, name, convert(getattr(self, name)))
            except (AttributeError, OverflowError, TypeError, ValueError):
                raise BornlmError(f'the preparation\'s "{name}" must be {form}') from None
        if any(word == other for word, other, *_ in self.mixing):
            raise BornlmError('the preparation mixes a word with itself; the diagonal of H\' is set by "energies"')

    @property
    def longest(self) -> int:
        return min(len(self.times) or LONGEST, len(self.position_phases) or LONGEST, LONGEST)


def _finite(value: float) -> float:
    if isinstance(value, complex) or not math.isfinite(value):
        raise ValueError(value)
    return float(value)


_BY_WORD = "a mapping from words to finite numbers", lambda given: {str(w): _finite(x) for w, x in given.items()}
_BY_POSITION = "a list of finite numbers", lambda given: tuple(map(_finite, given))
_FORMS: dict[str, tuple[str, Any]] = {
    "energies": _BY_WORD,
    "phases": _BY_WORD,
    "times": _BY_POSITION,
    "position_phases": _BY_POSITION,
    "mixing": (
        "a list of [word, other word, real part, imaginary part]",
        lambda given: tuple((str(w), str(other), _finite(x), _finite(y)) for w, other, x, y in given),
    ),
}


def read_preparation(source: Source) -> Preparation:
    """From a JSON object with any of Preparation's fields."""
    try:
        given = json.loads("\n".join(read_lines(source)))
    except json.JSONDecodeError as error:
        raise BornlmError(f"{source_name(source)}, line {error.lineno}: not valid JSON ({error.msg})") from None
    names = [item.name for item in fields(Preparation)]
    if not isinstance(given, dict) or not set(given) <= set(names):
        raise BornlmError(f"{source_name(source)} must hold one JSON object, with no keys but {', '.join(names)}")
    return Preparation(**given)


class Preparer:
    """A Preparation on a basis of words."""

    def __init__(self, preparation: Preparation, words: Sequence[str]) -> None:
        self._preparation, self.words = preparation, words
        self.index = {word: index for index, word in enumerate(words)}
        mixed = [word for entry in preparation.mixing for word in entry[:2]]
        for word in (*preparation.energies, *preparation.phases, *mixed):
            if word not in self.index:
                raise BornlmError(f"the preparation names the word {quote(word)}, which is not in the pairs")
        self._energies = np.array([preparation.energies.get(word, 1.0) for word in words])
        self._phases = np.array([preparation.phases.get(word, 0.0) for word in words])
        self.mixes, self.longest = bool(mixed), preparation.longest

    @cached_property
    def _spectrum(self) -> tuple[Array, Array]:
        operator = np.diag(self._energies).astype(complex)
        for word, other, real, imaginary in self._preparation.mixing:
            operator[self.index[word], self.index[other]] = complex(real, imaginary)
            operator[self.index[other], self.index[word]] = complex(real, -imaginary)
        return np.linalg.eigh(operator)

    def _schedule(self, words: Array) -> tuple[Array, Array]:
        """t[k], and theta[i, k] for words[i] at position k."""
        m, given = len(words), self._preparation
        times = np.array(given.times[:m]) if given.times else np.arange(m) * (2 * np.pi / (m + 2))
        return times, self._phases[words, None] + np.array(given.position_phases[:m] or (0.0,) * m)

    def factors(self, words: Array) -> Array:
        """[i, k]: the amplitude that words[i] gets at position k, if H' is diagonal."""
        times, phases = self._schedule(words)
        return np.exp(1j * (self._energies[words, None] * times + phases))

    def terms(self, words: Array) -> Array:
        """[i, k, :]: the vector that words[i] adds at position k, for any H'."""
        (energies, vectors), (times, phases) = self._spectrum, self._schedule(words)
        evolved = vectors[words, None].conj() * np.exp(1j * (times[:, None] * energies + phases[:, :, None]))
        return evolved @ vectors.T

    def state(self, sentence: Sequence[str]) -> Array:
        """Normalised, unless repeated words cancel to nothing."""
        words = np.array([self.index[word] for word in sentence])
        if self.mixes:
            state = np.trace(self.terms(words))
        else:
            state = np.zeros(len(self.words), complex)
            np.add.at(state, words, self.factors(words).diagonal())
        norm = np.linalg.norm(state)
        return state / norm if norm > 1e-9 else 0 * state
