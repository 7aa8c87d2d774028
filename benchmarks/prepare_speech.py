"""The recipes for speech: wav2vec 2.0's emissions, PocketSphinx's lattices, references and text for language models."""

import gzip
import io
import re
import unicodedata
import wave
from collections.abc import Iterable, Iterator
from functools import cache
from pathlib import Path
from typing import NamedTuple

import numpy as np
from prepare_files import Downloads, lines_of, write_lines
from prepare_text import sentence_parts, shuffled

AN4 = "https://github.com/cmusphinx/an4/archive/b567d132f43304e70a2b2eca6077f22255311812.tar.gz"
OCEAN = "https://www.openslr.org/resources/101/speechocean762.tar.gz"
ACOUSTIC_MODEL = "facebook/wav2vec2-base-960h"
RATE = 16_000
# Each of our sets: the part of speechocean762 that it is drawn from, and its size.
OCEAN_SETS = {"ocean-dev": ("train", 200), "ocean-test": ("test", 300)}


class Recording(NamedTuple):
    name: str
    text: str
    samples: np.ndarray  # 16-bit, at RATE


def samples_of(wav: bytes) -> np.ndarray:
    try:
        with wave.open(io.BytesIO(wav)) as file:
            if (file.getnchannels(), file.getsampwidth(), file.getframerate()) != (1, 2, RATE):
                raise ValueError("a recording is not 16-bit mono at 16 kHz")
            return np.frombuffer(file.readframes(file.getnframes()), "<i2")
    except wave.Error as error:
        raise ValueError(f"a recording is not a WAV file: {error}") from error


@cache
def acoustic_model():
    from transformers import Wav2Vec2ForCTC, Wav2Vec2Processor

    model = Wav2Vec2ForCTC.from_pretrained(ACOUSTIC_MODEL, use_kernels=False).eval().requires_grad_(False)
    return Wav2Vec2Processor.from_pretrained(ACOUSTIC_MODEL), model


def emissions(samples: np.ndarray) -> np.ndarray:
    """The log-probability of each token in each frame of 20 ms."""
    processor, model = acoustic_model()
    inputs = processor(samples.astype(np.float32) / 32768, sampling_rate=RATE, return_tensors="pt").input_values
    return model(inputs).logits[0].log_softmax(1).numpy()


def write_set(folder: Path, name: str, recordings: list[Recording]) -> None:
    write_lines(folder / f"{name}.txt", (f"{recording.name} {recording.text}" for recording in recordings))
    arrays = {recording.name: emissions(recording.samples).astype(np.float16) for recording in recordings}
    np.savez_compressed(folder / f"{name}.npz", **arrays)


def tokens(downloads: Downloads, folder: Path) -> None:
    ids = acoustic_model()[0].tokenizer.get_vocab()
    write_lines(folder / "tokens.txt", sorted(ids, key=ids.get))


def read_an4(downloads: Downloads) -> tuple[list[str], list[Recording]]:
    """The training transcripts, and the test recordings."""
    files = downloads.members(AN4, lambda path: not path.is_relative_to("wav/an4_clstk"))
    train, test = (
        [
            " ".join(re.sub(r"</?s>|\(.*\)", "", line).lower().split())  # from `<s> YES </s> (an251-fash-b)`
            for line in lines_of(files[f"etc/an4_{part}.transcription"])
        ]
        for part in ("train", "test")
    )
    paths = lines_of(files["etc/an4_test.fileids"])
    return train, [
        Recording(path.rpartition("/")[2], words, samples_of(files[f"wav/{path}.wav"]))
        for path, words in zip(paths, test, strict=True)
    ]


def an4(downloads: Downloads, folder: Path) -> None:
    train, test = read_an4(downloads)
    write_lines(folder / "an4-train.txt", train)
    write_set(folder, "an4-test", test)


def spoken(sentences: Iterable[str]) -> Iterator[str]:
    """Tokenised sentences in the acoustic model's letters, without those whose digits would have to be read out."""
    for sentence in sentences:
        if not re.search("[0-9]", sentence):
            unaccented = unicodedata.normalize("NFD", sentence).encode("ascii", "ignore").decode()
            yield " ".join(re.findall(r"[a-z]+(?:'[a-z]+)?", unaccented))


def ocean(downloads: Downloads, folder: Path) -> None:
    """Two sets of speechocean762, and text for their language model that holds none of its sentences."""
    sentences = sentence_parts(downloads)["train"]
    tables = downloads.members(OCEAN, lambda path: path.name == "text")
    references = set()
    for name, (part, size) in OCEAN_SETS.items():
        texts = dict(line.lower().split(maxsplit=1) for line in lines_of(tables[f"{part}/text"]))
        references.update(texts.values())
        chosen = sorted(shuffled(texts)[:size])
        files = downloads.members(OCEAN, lambda path, chosen=chosen: path.stem in chosen)
        wavs = {Path(path).stem: wav for path, wav in files.items()}
        write_set(folder, name, [Recording(key, texts[key], samples_of(wavs[key])) for key in chosen])
    write_lines(folder / "lm.txt", (line for line in spoken(sentences) if line not in references))


def lattices(downloads: Downloads, folder: Path) -> None:
    """AN4's test set through PocketSphinx, with the general American English models that come with it."""
    from pocketsphinx import Decoder

    recordings = read_an4(downloads)[1]
    decoder, first_pass, plain = Decoder(samprate=RATE, loglevel="ERROR"), [], folder / "lattice.slf"
    (folder / "lattices").mkdir()
    for recording in recordings:
        decoder.start_utt()
        decoder.process_raw(recording.samples.tobytes(), full_utt=True)
        decoder.end_utt()
        first_pass.append(f"{recording.name} {decoder.hyp().hypstr}")
        decoder.get_lattice().write_htk(str(plain))
        (folder / "lattices" / f"{recording.name}.slf.gz").write_bytes(gzip.compress(plain.read_bytes(), mtime=0))
    write_lines(folder / "an4-first-pass.txt", first_pass)
