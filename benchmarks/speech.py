"""CTC decoding of real speech, beside flashlight and pyctcdecode with KenLM.

DATA/speech holds tokens.txt, lm.txt and an4-train.txt; and ocean-dev, ocean-test and an4-test, each as a .npz of
emissions and a .txt of references. Needs lmplz, the benchmarks and speech extras, and a Python that has pyctcdecode and
kenlm. The models and the peers' tuning are kept in the work folder. It also leaves 100-best lists for speech_lists.py.
"""

import csv
import random
import tracemalloc
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from common import Data, parser, print_table
from ngram import train_ngram
from speech_peers import Decoded, Utterances, flashlight_peer, pyctcdecode_peer, tuned_weights

import bornlm
from bornlm import speech
from bornlm.text import Unit, read_lines

ORDER = 4
REPEATS = 2  # the quickest run counts


def trained(lines: list[str], unit: Unit, path: Path) -> bornlm.LanguageModel:
    if not path.exists():
        bornlm.train(lines, unit=unit).save(path)
    return bornlm.load(path)


def row(name: str, weights: tuple[float, float] | None, test: Utterances, runs: list[Decoded]) -> list[str]:
    seconds = min(seconds for _, seconds in runs)
    shown = ["", ""] if weights is None else [f"{value:g}" for value in weights]
    return [name, *shown, f"{100 * test.error_rate(runs[0][0]):.1f}", f"{1000 * seconds / test.seconds:.2f}"]


def own_row(name: str, decoder: speech.Decoder, test: Utterances) -> list[str]:
    runs = [test.decode(lambda frames: decoder.decode(frames).text) for _ in range(REPEATS)]
    return row(name, (decoder.weight, decoder.bonus), test, runs)


def hotword_rows(decoder: speech.Decoder, known: set[str], lines: list[str], test: Utterances) -> Iterator[list[str]]:
    """The test set's unknown words, among a hundred others."""
    unknown = sorted({word for text in test.truths for word in text.split()} - known)
    frequent = [word for word, _ in Counter(" ".join(lines).split()).most_common(2000)]
    lists = {"None": []}
    for name, words in (("the vocabulary", sorted(known)), ("the 2,000 commonest words", frequent)):
        lists[f"The {len(unknown)} unknown words, and 100 from {name}"] = unknown + random.Random(0).sample(words, 100)
    for name, hotwords in lists.items():
        texts = [each.text for each in decoder.decode_batch(test.emissions.values(), hotwords=hotwords)]
        pairs = [(truth.split(), text.split()) for truth, text in zip(test.truths, texts, strict=True)]
        counts = np.array([(truth.count(word), text.count(word)) for truth, text in pairs for word in unknown])
        yield [name, f"{counts.min(1).sum()} of {counts[:, 0].sum()}", f"{100 * test.error_rate(texts):.1f}"]


def stream_an_hour(decoder: speech.Decoder, test: Utterances) -> str:
    """The test set end to end and over again, half a second at a time."""
    frames = np.concatenate(list(test.emissions.values()))
    stream, chunks = decoder.stream(), np.split(frames, range(25, len(frames), 25))
    tracemalloc.start()
    for number in range(7200):
        stream.feed(chunks[number % len(chunks)])
    words, most = len(stream.finish().words), tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return f"An hour's stream of {words:,} words allocated at most {most / 1e6:.1f} MB"


def write_lists(decoder: speech.Decoder, test: Utterances, path: Path) -> None:
    lists = decoder.nbest_lists(test.emissions, 100)
    rows = [(key, f"{-each.acoustic:.4f}", each.text.lower()) for key in lists for each in lists[key]]
    with path.open("w", encoding="utf-8", newline="") as file:
        csv.writer(file, delimiter="\t").writerows([("id", "cost", "text"), *rows])


def main() -> None:
    arguments = parser(__doc__)
    arguments.add_argument("work", type=Path, help="a folder for the models and lists")
    arguments.add_argument("--pyctcdecode", required=True, metavar="PYTHON", help="the interpreter that has it")
    arguments.add_argument("--lmplz", default="lmplz", help="KenLM's trainer")
    options = arguments.parse_args()
    folder, work = options.data / "speech", options.work
    work.mkdir(parents=True, exist_ok=True)

    dev, test, an4 = (Utterances.read(folder, name) for name in ("ocean-dev", "ocean-test", "an4-test"))
    lines, tokens = list(read_lines(folder / "lm.txt")), speech.read_tokens(folder / "tokens.txt")
    arpa = train_ngram(Data("words", "token", lines, [], []), ORDER, options.lmplz, work)
    words, characters = trained(lines, "token", work / "words.bornlm"), trained(lines, "char", work / "chars.bornlm")

    def tuned(model: bornlm.LanguageModel | Path) -> speech.Decoder:
        return speech.tune_decoder(speech.Decoder(model, tokens), dev.emissions, dev.references)

    untuned, best = speech.Decoder(words, tokens), tuned(words)
    rows = [row("Greedy", None, test, [test.decode(untuned.greedy)])]
    peers = {
        "pyctcdecode": pyctcdecode_peer(options.pyctcdecode, arpa, folder / "tokens.txt"),
        "flashlight": flashlight_peer(arpa, tokens, list(words.vocabulary.symbols)),
    }
    chosen = {name: tuned_weights(peer, dev, work / f"{name}.json") for name, peer in peers.items()}
    for name, peer in peers.items():
        runs = [peer(test, *chosen[name]) for _ in range(REPEATS)]
        rows.append(row(f"{name}, KenLM {ORDER}-gram", chosen[name], test, runs))
    lookalike = speech.build_ctcdecoder(tokens, arpa, None, *chosen["pyctcdecode"])
    runs = [test.decode(lookalike.decode) for _ in range(REPEATS)]
    rows += [
        row("bornlm's `build_ctcdecoder`, that ARPA file", chosen["pyctcdecode"], test, runs),
        own_row("bornlm, that ARPA file", tuned(arpa), test),
        own_row("bornlm, word model with `--memory 1`", tuned(bornlm.train(lines, memory=1)), test),
        own_row("bornlm, default word model, untuned", untuned, test),
        own_row("bornlm, default word model", best, test),
        own_row("bornlm, default character model", tuned(characters), test),
    ]
    print_table(["Decoder and model", "Weight", "Bonus", "WER", "CPU ms a second of audio"], rows)
    print_table(
        ["Hotwords", "Unknown words found", "WER"], hotword_rows(best, set(words.vocabulary.symbols), lines, test)
    )

    own = trained(list(read_lines(folder / "an4-train.txt")), "token", work / "an4.bornlm")
    lexicon = own.vocabulary.symbols
    restricted = speech.Decoder(words, tokens, weight=best.weight, bonus=best.bonus, lexicon=lexicon)
    rows = [
        row("Greedy", None, an4, [an4.decode(best.greedy)]),
        own_row("The word model", best, an4),
        own_row(f"The word model, with AN4's {len(lexicon)} words as the lexicon", restricted, an4),
        own_row("That lexicon, and no model", speech.Decoder(None, tokens, lexicon=lexicon), an4),
        own_row("That lexicon, and a model of AN4, untuned", speech.Decoder(own, tokens, lexicon=lexicon), an4),
    ]
    print_table(["On AN4", "Weight", "Bonus", "WER", "CPU ms a second of audio"], rows)
    print("\n" + stream_an_hour(best, test))
    write_lists(speech.Decoder(None, tokens), test, work / "lists.tsv")


if __name__ == "__main__":
    main()
