"""The LSTM peer: one layer in PyTorch, on batches of equal length so that no work goes to padding."""

from collections.abc import Iterator, Sequence

import numpy as np
import torch
from common import Data
from torch import nn

PAD = -100


class Lstm(nn.Module):
    def __init__(self, data: Data, units: int = 256, dropout: float = 0.0) -> None:
        super().__init__()
        self.data = data
        self.names = ["</s>", *sorted({symbol for line in data.train for symbol in data.split(line)}), "<unk>"]
        self.ids = {name: i for i, name in enumerate(self.names)}
        self.embedding = nn.Embedding(len(self.names), 64)
        self.cell = nn.LSTM(64, units)
        self.dropout = nn.Dropout(dropout)
        self.output = nn.Linear(units, len(self.names))

    def forward(self, targets: torch.Tensor) -> torch.Tensor:
        """Each sequence's log-probability, from ids shaped (time, sequence)."""
        inputs = torch.cat([torch.zeros_like(targets[:1]), targets[:-1].clamp(min=0)])
        logits = self.output(self.dropout(self.cell(self.embedding(inputs))[0]))
        return (
            -nn.functional.cross_entropy(logits.flatten(0, 1), targets.flatten(), reduction="none")
            .view_as(targets)
            .sum(0)
        )

    def encode(self, lines: Sequence[str]) -> list[list[int]]:
        return [[self.ids.get(symbol, len(self.ids) - 1) for symbol in self.data.split(line)] + [0] for line in lines]

    @torch.inference_mode()
    def logprob(self, lines: Sequence[str]) -> np.ndarray:
        self.eval()
        result = np.zeros(len(lines))
        for rows, targets in batches(self.encode(lines), np.arange(len(lines)), 2000):
            result[rows] = self(targets).numpy()
        return result

    def perplexity(self, lines: Sequence[str]) -> float:
        return float(np.exp(-self.logprob(lines).sum() / self.data.tokens(lines)))

    @torch.inference_mode()
    def sample(self, n: int, max_length: int = 1000) -> list[str]:
        """A thousand at a time, with each finished sequence's place taken by a new one."""
        self.eval()
        width, lines = min(n, 1000), []
        drawn: list[list[str]] = [[] for _ in range(width)]
        symbols, state = torch.zeros(width, dtype=torch.long), torch.zeros(2, 1, width, self.cell.hidden_size)
        while drawn:
            hidden, (h, c) = self.cell(self.embedding(symbols)[None], tuple(state))
            totals = self.output(hidden[0]).softmax(1).cumsum(1)
            symbols = (totals[:, :-1] < torch.rand(len(totals), 1)).sum(1)
            ended = []
            for row, symbol in enumerate(symbols.tolist()):
                if symbol and len(drawn[row]) < max_length:
                    drawn[row].append(self.names[symbol])
                else:
                    ended.append(row)
                    lines.append((" " if self.data.unit == "token" else "").join(drawn[row]))
                    drawn[row] = []
            state = torch.stack([h, c])
            state[:, :, ended], symbols[ended] = 0, 0
            if spare := set(ended[: max(0, len(lines) + len(drawn) - n)]):
                staying = [row for row in range(len(drawn)) if row not in spare]
                drawn, symbols, state = [drawn[row] for row in staying], symbols[staying], state[:, :, staying]
        return lines


def batches(sequences: list[list[int]], order: np.ndarray, tokens: int) -> Iterator[tuple[list[int], torch.Tensor]]:
    rows = sorted(order.tolist(), key=lambda row: -len(sequences[row]))
    start = 0
    while start < len(rows):
        longest = len(sequences[rows[start]])
        chosen = rows[start : start + max(1, tokens // longest)]
        padded = [sequences[row] + [PAD] * (longest - len(sequences[row])) for row in chosen]
        yield chosen, torch.from_numpy(np.array(padded).T.copy())
        start += len(chosen)


def train_lstm(
    data: Data, units: int = 256, epochs: float = 1, dropout: float = 0.0, rate: float = 0.005, batch_tokens: int = 1000
) -> Lstm:
    """AdamW, with the rate falling linearly to zero."""
    torch.manual_seed(0)
    model, random = Lstm(data, units, dropout), np.random.default_rng(0)
    optimiser = torch.optim.AdamW(model.parameters(), rate, weight_decay=0.1, fused=True)
    sequences = model.encode(data.train)
    for epoch in range(int(np.ceil(epochs))):
        dealt = [targets for _, targets in batches(sequences, random.permutation(len(sequences)), batch_tokens)]
        for index, which in enumerate(random.permutation(len(dealt))):
            if (done := (epoch + index / len(dealt)) / epochs) >= 1:
                break
            optimiser.param_groups[0]["lr"] = rate * (1 - done)
            optimiser.zero_grad()
            (-model(dealt[which]).sum() / batch_tokens).backward()
            nn.utils.clip_grad_norm_(model.parameters(), 1.0)
            optimiser.step()
    return model
