"""The peer of benchmarks/rewrite.py: a small GRU encoder and decoder with global attention, in PyTorch."""

import copy
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor, nn

PAD, END = 0, 1
Pairs = Sequence[tuple[str, str]]


@dataclass(frozen=True)
class Settings:
    width: int = 128
    dropout: float = 0.2
    smoothing: float = 0.1
    rate: float = 0.005
    decay: float = 0.1
    batch: int = 64
    epochs: int = 15
    beam: int = 8
    seed: int = 0


def number_words(sentences: Sequence[str]) -> dict[str, int]:
    words = sorted({word for sentence in sentences for word in sentence.split()})
    return {word: index for index, word in enumerate(["<pad>", "</s>", *words])}


def encode(sentences: Sequence[str], ids: dict[str, int]) -> Tensor:
    rows = [torch.tensor([*(ids.get(word, END) for word in sentence.split()), END]) for sentence in sentences]
    return nn.utils.rnn.pad_sequence(rows, batch_first=True)


class Attention(nn.Module):
    def __init__(self, pairs: Pairs, settings: Settings) -> None:
        super().__init__()
        self.settings, width = settings, settings.width
        self.source_ids, self.target_ids = (number_words(side) for side in zip(*pairs, strict=True))
        # Every source is padded to one length, so that no output depends on the rest of its batch.
        self.longest_source, self.longest_target = (
            max(len(sentence.split()) for sentence in side) + 1 for side in zip(*pairs, strict=True)
        )
        self.source_embedding = nn.Embedding(len(self.source_ids), width)
        self.target_embedding = nn.Embedding(len(self.target_ids), width)
        self.encoder = nn.GRU(width, width // 2, batch_first=True, bidirectional=True)
        self.decoder = nn.GRU(width, width, batch_first=True)
        self.query = nn.Linear(width, width, bias=False)
        self.combine = nn.Linear(2 * width, width)
        self.output = nn.Linear(width, len(self.target_ids))
        self.drop = nn.Dropout(settings.dropout)
        for embedding in (self.source_embedding, self.target_embedding):
            nn.init.normal_(embedding.weight, std=0.3)

    def read(self, sources: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """The encoder's states, which of them are words, and the decoder's first state."""
        sources = nn.functional.pad(sources, (0, max(0, self.longest_source - sources.shape[1])))
        embedded = self.drop(self.source_embedding(sources))
        states, last = self.encoder(embedded)
        return states + embedded, sources != PAD, torch.cat(tuple(last), -1)[None]

    def write(self, previous: Tensor, states: Tensor, filled: Tensor, hidden: Tensor) -> tuple[Tensor, Tensor]:
        outputs, hidden = self.decoder(self.drop(self.target_embedding(previous)), hidden)
        context = nn.functional.scaled_dot_product_attention(self.query(outputs), states, states, filled[:, None])
        return self.output(self.drop(torch.tanh(self.combine(torch.cat([outputs, context], -1))))), hidden

    def loss(self, sources: Tensor, targets: Tensor, smoothing: float = 0.0) -> Tensor:
        targets = targets[:, : int((targets != PAD).sum(1).max())]
        logits, _ = self.write(nn.functional.pad(targets[:, :-1], (1, 0), value=END), *self.read(sources))
        return nn.functional.cross_entropy(
            logits.flatten(0, 1), targets.flatten(), ignore_index=PAD, label_smoothing=smoothing
        )

    def encode_pairs(self, pairs: Pairs) -> tuple[Tensor, Tensor]:
        sources, targets = zip(*pairs, strict=True)
        return encode(sources, self.source_ids), encode(targets, self.target_ids)

    @torch.no_grad()
    def apply_to(self, sentences: Sequence[str]) -> list[str]:
        """Beam search."""
        self.eval()
        count, beam, words = len(sentences), self.settings.beam, list(self.target_ids)
        states, filled, hidden = self.read(encode(sentences, self.source_ids).repeat_interleave(beam, 0))
        scores = torch.full((count, beam), -torch.inf)
        scores[:, 0] = 0
        paths, done = torch.full((count * beam, 1), END), torch.zeros(count * beam, dtype=torch.bool)
        for _ in range(self.longest_target):
            logits, hidden = self.write(paths[:, -1:], states, filled, hidden)
            steps = logits[:, 0].log_softmax(-1)
            steps[done] = -torch.inf
            steps[done, END] = 0
            scores, chosen = (scores.view(-1, 1) + steps).view(count, -1).topk(beam)
            parents = (chosen // len(words) + torch.arange(count)[:, None] * beam).flatten()
            paths, hidden = torch.cat([paths[parents], (chosen % len(words)).view(-1, 1)], 1), hidden[:, parents]
            done = paths[:, -1] == END
            if done[::beam].all():
                break
        return [" ".join(words[index] for index in path if index > END) for path in paths[::beam].tolist()]


def train(
    pairs: Pairs, dev: Pairs | None, settings: Settings, enough: Callable[[Attention], bool] | None = None
) -> Attention:
    """AdamW with a linear decay. Keeps the epoch of least dev loss, or the last; or stops once it is `enough`."""
    torch.manual_seed(settings.seed)
    random, model = np.random.default_rng(settings.seed), Attention(pairs, settings)
    sources, targets = model.encode_pairs(pairs)
    lengths, steps = (targets != PAD).sum(1).numpy(), -(-len(pairs) // settings.batch)
    optimiser = torch.optim.AdamW(model.parameters(), settings.rate, weight_decay=settings.decay, fused=True)
    schedule = torch.optim.lr_scheduler.LambdaLR(
        optimiser, lambda step: min((step + 1) / 10, 1, (1 - step / (steps * settings.epochs)) / 0.6)
    )
    least, best = torch.inf, model
    for _ in range(settings.epochs):
        batches = np.array_split(np.argsort(lengths + 4 * random.random(len(pairs))), steps)  # little padding
        for index in random.permutation(steps):
            model.train()
            optimiser.zero_grad()
            model.loss(sources[batches[index]], targets[batches[index]], settings.smoothing).backward()
            nn.utils.clip_grad_norm_(model.parameters(), 1.0)
            optimiser.step()
            schedule.step()
            if enough and schedule.last_epoch % 50 == 0 and enough(model):
                return model
        with torch.no_grad():
            if dev and (loss := model.eval().loss(*model.encode_pairs(dev))) < least:
                least, best = loss, copy.deepcopy(model)
    return best
