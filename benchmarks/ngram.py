"""The KenLM peer."""

import subprocess
from collections.abc import Sequence
from pathlib import Path

import kenlm
import numpy as np
from common import Data


def spaced(data: Data, lines: Sequence[str]) -> Sequence[str]:
    return lines if data.unit == "token" else [" ".join(line.replace(" ", "▁")) for line in lines]


def train_ngram(data: Data, order: int, lmplz: str, folder: Path) -> Path:
    """Returns the ARPA file."""
    path, text = folder / f"{data.name}-{order}.arpa", "\n".join(spaced(data, data.train)) + "\n"
    command = [lmplz, "-o", str(order), "--discount_fallback", "-S", "200M", "-T", str(folder), "--arpa", str(path)]
    subprocess.run(command, input=text.encode(), check=True, capture_output=True)
    return path


class Ngram:
    def __init__(self, data: Data, path: Path) -> None:
        config = kenlm.Config()
        config.show_progress, config.arpa_complain = False, kenlm.ARPALoadComplain.NONE
        self.data, self.model = data, kenlm.Model(str(path), config)

    def logprob(self, lines: Sequence[str]) -> np.ndarray:
        return np.log(10) * np.fromiter(map(self.model.score, spaced(self.data, lines)), float)

    def perplexity(self, lines: Sequence[str]) -> float:
        return float(np.exp(-self.logprob(lines).sum() / self.data.tokens(lines)))
