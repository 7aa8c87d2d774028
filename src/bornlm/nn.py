"""The `free` family as a `torch.nn.Module`, for one's own losses and training loops."""

from typing import TYPE_CHECKING

import numpy as np

from bornlm.errors import BornlmError
from bornlm.extras import require
from bornlm.instrument.contexts import Lookups
from bornlm.instrument.recurrence import run_windows
from bornlm.model import LanguageModel, Sequences, encode
from bornlm.text import Corpus, Unit, make_corpus
from bornlm.training.batches import Spans
from bornlm.training.free import plan
from bornlm.training.free.cpu_learner import CpuLearner
from bornlm.training.free.operators import Operators
from bornlm.training.settings import Size, TrainingSettings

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
        self.vocabulary = corpus.vocabulary
        self.operators = Operators(plan(corpus, Spans.of(corpus), settings, np.random.default_rng(seed)).parameters)

    def forward(self, sequences: Sequences) -> torch.Tensor:
        """The log-probability of each sequence, its end included."""
        return torch.nn.utils.rnn.pad_sequence(self.token_logprobs(sequences), batch_first=True).sum(1)

    def token_logprobs(self, sequences: Sequences) -> list[torch.Tensor]:
        """For each sequence, the log-probability of each symbol and then of the end."""
        corpus, structure = encode(sequences, self.vocabulary, keep_empty=True), self.operators.structure
        if not len(corpus):
            raise BornlmError("the batch is empty")
        automaton, lengths = structure.sums.automaton, np.diff(corpus.offsets)
        steps = automaton.follow(
            structure.histories.start_context, corpus.symbols, corpus.offsets[:-1], corpus.offsets[1:]
        )
        pairs = steps.contexts.astype(np.int64) * automaton.alphabet + corpus.symbols
        _, firsts, slots = np.unique(pairs, return_index=True, return_inverse=True)
        operators = self.operators(Lookups(*(column[firsts] for column in steps)))
        start = torch.eye(structure.memory, dtype=operators.dtype, device=operators.device) / structure.memory
        logprobs, _ = run_windows(operators, slots, lengths, start.expand(len(corpus), -1, -1))
        return list(logprobs.split(lengths.tolist()))

    def export(self) -> LanguageModel:
        """The model as it stands, to save, sample from or query."""
        instrument, _ = CpuLearner(self.operators.store(), 0, 1).finish()
        instrument.check()
        return LanguageModel(self.vocabulary, instrument)
