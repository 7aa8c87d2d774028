"""Recognising synthesised speech with no language model, a KenLM character model, ours, and their mixture.

Needs espeak-ng, lmplz and the benchmarks and speech extras. All that is slow to make is kept in the work folder, so
a run can be stopped and started again. It leaves 100-best lists there, for `bornlm rescore` and speech_lists.py.
"""

import json
import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import groupby
from pathlib import Path

import jiwer
import numpy as np
from common import Data, parser, print_table, timed
from flashlight.lib.text.decoder import LM, CriterionType, LexiconFreeDecoder, LexiconFreeDecoderOptions, ZeroLM
from flashlight.lib.text.decoder.kenlm import KenLM
from flashlight.lib.text.dictionary import Dictionary
from ngram import train_ngram
from speech_audio import emissions, read_sentences, read_tokens

import bornlm
from bornlm import speech
from bornlm.speech.ctc import FlashlightLM

BLANK, SEPARATOR = "<pad>", "|"
BEAM, TOKEN_BEAM, THRESHOLD = 25, 6, 25.0
WEIGHT_STEP, WORD_STEP = 0.3, 1.0


@dataclass(frozen=True)
class Speech:
    sentences: list[str]
    emissions: list[np.ndarray]
    tokens: list[str]

    def decode(self, lm: LM, weight: float, word_score: float, n: int = 1) -> Iterator[dict[str, float]]:
        """For each sentence, the acoustic cost of each of the n best texts."""
        beam, threshold = max(BEAM, 4 * n), THRESHOLD if n == 1 else math.inf  # many paths spell the same text
        options = LexiconFreeDecoderOptions(beam, TOKEN_BEAM, threshold, weight, word_score, False, CriterionType.CTC)
        decoder = LexiconFreeDecoder(options, lm, self.tokens.index(SEPARATOR), self.tokens.index(BLANK), [])
        for frames in self.emissions:
            costs: dict[str, float] = {}
            for result in decoder.decode(frames.ctypes.data, *frames.shape):
                spelled = "".join(self.tokens[token] for token, _ in groupby(result.tokens)).replace(BLANK, "")
                costs.setdefault(" ".join(spelled.replace(SEPARATOR, " ").split()), -result.emittingModelScore)
                if len(costs) == n:
                    break
            yield costs

    def transcribe(self, lm: LM, weight: float, word_score: float) -> list[str]:
        return [next(iter(costs)) for costs in self.decode(lm, weight, word_score)]


def climb(error_rate: Callable[[float, float], float], weighted: bool) -> tuple[float, float]:
    """The same search for every system: from one start, move to the best neighbour on a grid until none is better."""
    moves = [(0, 0), (0, 1), (0, -1), *[(1, 0), (-1, 0), (1, 1), (-1, -1)] * weighted]
    here = (3 * weighted, 0)
    while True:
        points = [(here[0] + i, here[1] + j) for i, j in moves if here[0] + i >= 0]
        best = min(points, key=lambda point: error_rate(point[0] * WEIGHT_STEP, point[1] * WORD_STEP))
        if best == here:
            return best[0] * WEIGHT_STEP, best[1] * WORD_STEP
        here = best


def remembered(path: Path, job: Callable[[], object]):
    if not path.exists():
        path.write_text(json.dumps(job()), encoding="utf-8")
    return json.loads(path.read_text(encoding="utf-8"))


def decoding_row(name: str, lm: LM, nats: float, dev: Speech, test: Speech, folder: Path) -> list[str]:
    """`nats` is the size of the unit of `lm`'s scores, so that weights mean the same for all."""

    def dev_rate(weight: float, word_score: float) -> float:
        path = folder / f"{name} {weight:.1f} {word_score:.1f}.json"
        return jiwer.wer(dev.sentences, remembered(path, partial(dev.transcribe, lm, weight * nats, word_score)))

    weight, word_score = climb(dev_rate, weighted=nats > 0)
    texts, seconds = timed(partial(test.transcribe, lm, weight * nats, word_score))
    rates = dev_rate(weight, word_score), jiwer.wer(test.sentences, texts), jiwer.cer(test.sentences, texts)
    (folder / f"{name}.txt").write_text("\n".join(texts) + "\n", encoding="utf-8")
    milliseconds = 1000 * seconds / len(texts)
    return [name, f"{weight:.1f}", f"{word_score:g}", *(f"{rate:.1%}" for rate in rates), f"{milliseconds:.0f}"]


def write_lists(part: Speech, path: Path) -> None:
    """The 100 best texts with no language model, and beside them the references."""
    ids = [f"{path.stem}{number}" for number in range(len(part.sentences))]
    lists = zip(ids, part.decode(ZeroLM(), 0.0, 0.0, n=100), strict=True)
    rows = [f"{key}\t{cost:.4f}\t{text}\n" for key, costs in lists for text, cost in costs.items()]
    path.with_suffix(".ref").write_text("".join(map("{} {}\n".format, ids, part.sentences)), encoding="utf-8")
    path.write_text("id\tcost\ttext\n" + "".join(rows), encoding="utf-8")


def rescoring_row(name: str, model: bornlm.LanguageModel | speech.Mixture, folder: Path) -> list[str]:
    dev, test = (speech.score_lists(model, speech.read_nbest(folder / f"{part}.tsv")) for part in ("dev", "test"))
    weight, penalty = speech.tune(dev, speech.read_references(folder / "dev.ref"))
    report = speech.error_report(test, speech.read_references(folder / "test.ref"), weight, penalty)
    rates = report.error_rate_before, report.error_rate_after, report.error_rate_oracle
    return [name, f"{weight:g}", f"{penalty:g}", *(f"{rate:.1%}" for rate in rates)]


def language_models(data: Data, order: int, lmplz: str, work: Path) -> tuple[bornlm.LanguageModel, Path]:
    model, arpa = work / "sentences.bornlm", work / f"{data.name}-{order}.arpa"
    if not model.exists():
        bornlm.train(data.train, data.dev, unit="char", size="large").save(model)
    return bornlm.load(model), arpa if arpa.exists() else train_ngram(data, order, lmplz, work)


def listen(sentences: Sequence[str], snr: float, work: Path) -> Speech:
    return Speech(list(sentences), emissions(sentences, snr, work), read_tokens(work))


def main() -> None:
    arguments = parser(__doc__)
    arguments.add_argument("work", type=Path, help="a folder for the models, emissions and lists")
    arguments.add_argument("--dev", type=int, default=60, help="sentences to tune on")
    arguments.add_argument("--test", type=int, default=150, help="sentences to report on")
    arguments.add_argument("--snr", type=float, default=20, help="signal-to-noise ratio, in decibels")
    arguments.add_argument("--order", type=int, default=6, help="flashlight-text's KenLM stops at 6")
    arguments.add_argument("--lmplz", default="lmplz", help="KenLM's trainer")
    options = arguments.parse_args()
    folder = options.work / f"{options.dev}-{options.test}-{options.snr:g}dB-{options.order}gram"
    folder.mkdir(parents=True, exist_ok=True)

    data = read_sentences(options.data)
    dev = listen(data.dev[: options.dev], options.snr, options.work)
    test = listen(data.test[: options.test], options.snr, options.work)
    model, arpa = language_models(data, options.order, options.lmplz, options.work)
    mixture = speech.mix(model, arpa, dev=data.dev)
    perplexities = {name: round(part.perplexity, 3) for name, part in mixture.evaluate_parts(data.test).items()}
    print(f"Test perplexities: {perplexities}; our weight in the mixture: {mixture.weight}")

    spellings = Dictionary(["▁" if token == SEPARATOR else token for token in dev.tokens])
    alone = mixture.with_weight(0)
    models = {"KenLM": alone, "bornlm": model, "Mixture": mixture}
    systems = [
        ("None", ZeroLM(), 0.0),
        ("KenLM, flashlight's adapter", KenLM(str(arpa), spellings), math.log(10)),
        *((name, FlashlightLM(each, dev.tokens), 1.0) for name, each in models.items()),
    ]
    print_table(
        ["Language model", "Weight", "Word score", "Dev WER", "Test WER", "Test CER", "ms a sentence"],
        (remembered(folder / f"{s[0]}.json", partial(decoding_row, *s, dev, test, folder)) for s in systems),
    )
    for name, part in (("dev", dev), ("test", test)):
        if not (folder / f"{name}.tsv").exists():
            write_lists(part, folder / f"{name}.tsv")
    print_table(
        ["Rescoring with", "Weight", "Penalty", "Test WER before", "After", "Oracle"],
        (rescoring_row(name, each, folder) for name, each in models.items()),
    )
    print(f"\nThe lists are in {folder}")


if __name__ == "__main__":
    main()
