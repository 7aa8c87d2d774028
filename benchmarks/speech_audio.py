"""Real recogniser output for the speech benchmarks: espeak-ng's speech, with noise, through wav2vec 2.0."""

import io
import re
import subprocess
import sys
import wave
import zlib
from collections.abc import Sequence
from functools import cache
from pathlib import Path

import numpy as np
from common import Data, read_data

ACOUSTIC_MODEL = "facebook/wav2vec2-base-960h"
RATE = 16_000


def read_sentences(folder: Path) -> Data:
    """english-sentences as a recogniser spells them, without the dev and test sentences that then occur earlier."""
    data = read_data(folder, "english-sentences", "char")
    train, dev, test = (
        [" ".join(words) for line in lines if (words := _words(line))] for lines in (data.train, data.dev, data.test)
    )
    seen = set(train)
    dev = [line for line in dict.fromkeys(dev) if line not in seen]
    seen.update(dev)
    return Data(data.name, "char", train, dev, [line for line in dict.fromkeys(test) if line not in seen])


def _words(line: str) -> list[str]:
    """No words for a sentence with digits or other signs that would have to be read out."""
    return re.findall(r"[a-z']+", line) if re.fullmatch(r"[a-z' .,?!\"-]+", line) else []


def speak(sentence: str, snr: float) -> np.ndarray:
    """The sentence at 16 kHz, in white noise that is `snr` decibels weaker."""
    from scipy.signal import resample_poly

    command = ["espeak-ng", "-v", "en-us", "--stdout"]
    wav = subprocess.run(command, input=sentence.encode(), check=True, capture_output=True).stdout
    with wave.open(io.BytesIO(wav)) as file:
        rate, samples = file.getframerate(), np.frombuffer(file.readframes(file.getnframes()), "<i2")
    speech = resample_poly(samples.astype(float), RATE, rate)
    noise = np.random.default_rng(zlib.crc32(sentence.encode())).standard_normal(len(speech))
    return speech + noise * speech.std() * 10 ** (-snr / 20)


@cache
def _recogniser():
    sys.modules.setdefault("kernels", None)  # or transformers takes our kernels.py for an optional package of its own
    from transformers import Wav2Vec2ForCTC, Wav2Vec2Processor

    model = Wav2Vec2ForCTC.from_pretrained(ACOUSTIC_MODEL, use_kernels=False).eval().requires_grad_(False)
    return Wav2Vec2Processor.from_pretrained(ACOUSTIC_MODEL), model


def read_tokens(work: Path) -> list[str]:
    """The acoustic model's tokens, in lower case."""
    path = work / "tokens.txt"
    if not path.exists():
        ids = _recogniser()[0].tokenizer.get_vocab()
        path.write_text("\n".join(sorted(ids, key=ids.get)).lower(), encoding="utf-8")
    return path.read_text(encoding="utf-8").split()


def emissions(sentences: Sequence[str], snr: float, work: Path) -> list[np.ndarray]:
    """For each sentence, the log-probability of each token in each frame. They are kept under `work`."""
    results = []
    for sentence in sentences:
        path = work / f"{snr:g}dB" / f"{sentence.replace(' ', '_')[:200]}.npy"
        if not path.exists():
            processor, model = _recogniser()
            inputs = processor(speak(sentence, snr), sampling_rate=RATE, return_tensors="pt").input_values
            path.parent.mkdir(parents=True, exist_ok=True)
            np.save(path, model(inputs).logits[0].log_softmax(1).numpy())
        results.append(np.load(path))
    return results
