"""The `free` family as a `torch.nn.Module`, for one's own losses and training loops."""

from typing import TYPE_CHECKING

import numpy as np

from bornlm.errors import BornlmError
from bornlm.extras import require
from bornlm.instrument.contexts import Lookups
from bornlm.instrument.recurrence import run_windows
from bornlm.model import LanguageModel, Sequences, encode
from bornlm.text import Corpus, Unit, make_corpus
from bornlm.training.free import plan
from bornlm.training.free.operators import TorchOperators
from bornlm.training.free.parameters import bank_of
from bornlm.training.ngram.histories import count_entries
from bornlm.training.settings import Size, TrainingSettings
from bornlm.training.split import TrainingText

if TYPE_CHECKING:
    import torch
else:
    torch = require("torch", "torch")


class FreeModel(torch.nn.Module):
    """A language model that is normalised for any value of its one real parameter, so any optimiser will do.

    The sequences that it is built from fix its vocabulary, its contexts and the n-gram that it starts near. To load
    a `state_dict`, build it from the same ones.
    """

    def __init__(
        self,
        sequences: Sequences,
        *,
        unit: Unit | None = None,
        size: Size = "default",
        memory: int | None = None,
        rank: int | None = None,
        contexts: int | None = None,
        seed: int = 0,
    ) -> None:
        super().__init__()
        corpus = sequences if isinstance(sequences, Corpus) else make_corpus(sequences, unit=unit)
        if not len(corpus):
            raise BornlmError("there are no sequences to build the model from")
        settings = TrainingSettings(size=size, memory=memory, rank=rank, contexts=contexts, seed=seed, backend="torch")
        random = np.random.default_rng(settings.seed)
        text = TrainingText.of(corpus, None, random)
        structure, self._stored, entries, text, shape, _, _ = plan(text, settings, random)
        self._structure = structure.with_counts(count_entries(entries, text.whole, len(structure.ngram.own_counts)))
        self._left_out = np.empty(len(structure.ngram.own_counts))
        self._automaton = self._structure.automaton(shape.heaviness, self._left_out)
        self.vocabulary, self.operators = corpus.vocabulary, TorchOperators(self._stored, structure.memory)

    def forward(self, sequences: Sequences, *, leave_out: bool = False) -> torch.Tensor:
        """The log-probability of each sequence, its end included.

        Train with `leave_out` on the sequences that the module was built from, as `bornlm.train` does. The n-gram then
        predicts each token as if it had not counted it, so the operators learn what it gets wrong on new text.
        """
        logprobs = self.token_logprobs(sequences, leave_out=leave_out)
        return torch.nn.utils.rnn.pad_sequence(logprobs, batch_first=True).sum(1)

    def token_logprobs(self, sequences: Sequences, *, leave_out: bool = False) -> list[torch.Tensor]:
        """For each sequence, the log-probability of each symbol and then of the end."""
        corpus, automaton = encode(sequences, self.vocabulary, keep_empty=True), self._automaton
        if not len(corpus):
            raise BornlmError("the batch is empty")
        start_context, lengths = self._structure.ngram.histories.start_context, np.diff(corpus.offsets)
        found = automaton.follow(start_context, corpus.symbols, corpus.offsets[:-1], corpus.offsets[1:])
        pairs = found.contexts.astype(np.int64) * automaton.alphabet + corpus.symbols
        _, firsts, slots = np.unique(pairs, return_index=True, return_inverse=True)
        operators = self._kraus(Lookups(*(column[firsts] for column in found)), leave_out)
        memory = self._structure.memory
        start = torch.eye(memory, dtype=operators.dtype, device=operators.device) / memory
        logprobs, _ = run_windows(operators, slots, lengths, start.expand(len(corpus), -1, -1))
        return list(logprobs.split(lengths.tolist()))

    def export(self) -> LanguageModel:
        """The model as it stands, to save, sample from or query."""
        self.operators.store_in(self._stored)
        instrument = self._structure.instrument(bank_of(self._stored).operators, self._automaton)
        instrument.check()
        return LanguageModel(self.vocabulary, instrument)

    def _kraus(self, pairs: Lookups, leave_out: bool) -> torch.Tensor:
        automaton, structure = self._automaton, self._structure
        was_counted = leave_out & (pairs.entries >= automaton.rows[pairs.contexts])
        kraus = self.operators(automaton, pairs, np.where(was_counted, self._left_out[pairs.entries], pairs.weights))
        if not structure.sets_unknown_aside:
            return kraus

        def tensor(array: np.ndarray) -> torch.Tensor:
            return torch.as_tensor(array, device=kraus.device).to(kraus.dtype)

        shares = automaton.weights_of(automaton.alphabet - 1, pairs.contexts)[:, None, None, None]
        kraus, is_unknown = kraus * tensor(np.sqrt(1 - shares)), pairs.entries == automaton.alphabet - 1
        if is_unknown.any():  # its own operators are made from the rare words', and carry no gradient
            self.operators.store_in(self._stored)
            unknown = structure.unknown_operators(bank_of(self._stored).operators)
            kraus = kraus + tensor(np.sqrt(shares) * is_unknown[:, None, None, None]) * tensor(unknown)
        return kraus
