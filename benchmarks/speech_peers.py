"""The decoders that ours is measured against, and the search that chooses their weights."""

import json
import math
import subprocess
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import jiwer
import numpy as np
from flashlight.lib.text import decoder as flashlight
from flashlight.lib.text.decoder.kenlm import KenLM
from flashlight.lib.text.dictionary import Dictionary

from bornlm import speech

FRAME_SECONDS = 0.02
BEAM, FLASHLIGHT_THRESHOLD = 100, 25.0
WEIGHT_STEP, BONUS_STEP = 0.2, 1.0

# The texts of a set of utterances, and the CPU seconds that they took.
Decoded = tuple[list[str], float]


@dataclass(frozen=True)
class Utterances:
    path: Path
    emissions: dict[str, np.ndarray]
    references: dict[str, str]

    @classmethod
    def read(cls, folder: Path, name: str) -> "Utterances":
        path = folder / f"{name}.npz"
        emissions = {key: array.astype(np.float32) for key, array in speech.EmissionsFile(path).items()}
        return cls(path, emissions, speech.read_references(folder / f"{name}.txt"))

    @property
    def truths(self) -> list[str]:
        return [self.references[key] for key in self.emissions]

    @property
    def seconds(self) -> float:
        return FRAME_SECONDS * sum(map(len, self.emissions.values()))

    def error_rate(self, texts: list[str]) -> float:
        return jiwer.wer(self.truths, texts)

    def decode(self, text_of: Callable[[np.ndarray], str]) -> Decoded:
        """On one thread. The first utterance is decoded once beforehand, so that no compilation is timed."""
        text_of(next(iter(self.emissions.values())))
        began = time.process_time()
        return list(map(text_of, self.emissions.values())), time.process_time() - began


# Decodes utterances with a weight, for natural logarithms, and a bonus for each word.
Peer = Callable[[Utterances, float, float], Decoded]


def pyctcdecode_peer(python: str, arpa: Path, tokens: Path) -> Peer:
    """With its default beam of 100 and its default thresholds."""

    def decode(utterances: Utterances, weight: float, bonus: float) -> Decoded:
        script = Path(__file__).with_name("speech_pyctcdecode.py")
        command = [python, "-I", script, arpa, tokens, utterances.path, str(weight), str(bonus)]
        return json.loads(subprocess.run(command, check=True, capture_output=True).stdout)

    return decode


def flashlight_peer(arpa: Path, tokens: list[str], words: list[str]) -> Peer:
    """Its lexicon decoder, with each word's score smeared over the trie, as torchaudio sets it up."""
    ids = {token.lower(): index for index, token in enumerate(tokens)}
    model, trie = KenLM(str(arpa), Dictionary([*words, "<unk>"])), flashlight.Trie(len(tokens), ids["|"])
    start = model.start(False)
    for index, word in enumerate(words):
        trie.insert([ids[letter] for letter in word + "|"], index, model.score(start, index)[1])
    trie.smear(flashlight.SmearingMode.MAX)

    def decode(utterances: Utterances, weight: float, bonus: float) -> Decoded:
        options = flashlight.LexiconDecoderOptions(
            beam_size=BEAM,
            beam_size_token=len(tokens),
            beam_threshold=FLASHLIGHT_THRESHOLD,
            lm_weight=weight * math.log(10),
            word_score=bonus,
            unk_score=-math.inf,
            sil_score=0,
            log_add=False,
            criterion_type=flashlight.CriterionType.CTC,
        )
        decoder = flashlight.LexiconDecoder(options, trie, model, ids["|"], ids["<pad>"], len(words), [], False)

        def text_of(frames: np.ndarray) -> str:
            decoder.decode_begin()
            decoder.decode_step(frames.ctypes.data, *frames.shape)
            decoder.decode_end()
            hypotheses = decoder.get_all_final_hypothesis()
            return " ".join(words[index] for index in hypotheses[0].words if index >= 0)

        return utterances.decode(text_of)

    return decode


def tuned_weights(peer: Peer, dev: Utterances, memo: Path) -> tuple[float, float]:
    """From a weight of 1 and no bonus, move to the best neighbour on a grid until none has fewer errors."""
    rates = json.loads(memo.read_text(encoding="utf-8")) if memo.exists() else {}

    def rate(point: tuple[int, int]) -> float:
        if str(point) not in rates:
            rates[str(point)] = dev.error_rate(peer(dev, point[0] * WEIGHT_STEP, point[1] * BONUS_STEP)[0])
            memo.write_text(json.dumps(rates), encoding="utf-8")
        return rates[str(point)]

    here, moves = (round(1 / WEIGHT_STEP), 0), [(0, 0), (0, 1), (0, -1), (1, 0), (-1, 0), (1, 1), (-1, -1)]
    while (best := min(((here[0] + i, here[1] + j) for i, j in moves if here[0] + i >= 0), key=rate)) != here:
        here = best
    return round(here[0] * WEIGHT_STEP, 6), here[1] * BONUS_STEP
