"""The joint family: its probabilities against enumeration, and what it learns."""

import math
from collections import Counter
from dataclasses import replace
from itertools import product

import numpy as np
import pytest
from spelling_rules import NEW, PAIRS, WORDS, pronounce, small_model

from bornlm import BornlmError, BornlmWarning, LanguageModel, rewrite, storage, views
from bornlm.fitting.progress import Progress
from bornlm.rewrite.joint import alignment, training
from bornlm.rewrite.joint.readings import find_vowels
from bornlm.rewrite.joint.runs import Runs
from bornlm.rewrite.transducer import KIND
from bornlm.text import Vocabulary


@pytest.fixture(scope="module")
def model():
    return small_model()


@pytest.fixture(scope="module")
def noisy():
    """Each letter has several chunks, at random, so that an output has several alignments."""
    random, chunks = np.random.default_rng(0), {"a": ["A", "A B", "B", ""], "b": ["B", "", "A"], "c": ["C", "B C"]}
    words = ["".join(random.choice(list("abc"), random.integers(1, 4))) for _ in range(600)]
    pairs = [(word, " ".join(random.choice(chunks[letter]) for letter in word)) for word in words]
    return rewrite.train([pair for pair in pairs if pair[1].strip()], family="joint", source_unit="char", epochs=2)


def enumerated(model, symbols):
    """P(output | symbols), from every sequence of links that reads them, each scored as a line of text."""
    source, target = (model.target, model.source) if model.backwards else (model.source, model.target)
    sides = [([source.names[row[0]]], [target.names[n] for n in row[1:] if n]) for row in model.links.tolist()]
    sides = [side[::-1] for side in sides] if model.backwards else sides

    def paths(rest, silent):
        if not rest:
            yield []
        for link, (reads, _) in enumerate(sides[1:], 1):
            if rest[: len(reads)] == reads and (reads or silent < model.most_silent):
                yield from ([link, *path] for path in paths(rest[len(reads) :], 0 if reads else silent + 1))

    every = list(paths(symbols, 0))
    scores = np.zeros(len(every))
    for reading, instrument in model.models:
        names = Vocabulary(tuple(map(str, range(1, instrument.symbols - 1))), "token")
        lines = [
            " ".join(
                str(token) for link in path[:: -1 if reading.mirrored else 1] for token in reading.tokens[link] if token
            )
            for path in every
        ]
        scores += reading.weights[model.backwards] * np.array(LanguageModel(names, instrument).logprob(lines))
    weights = Counter()
    for path, score in zip(every, scores, strict=True):
        weights[("" if model.backwards else " ").join(name for link in path for name in sides[link][1])] += np.exp(
            score
        )
    del weights[""]
    return {text: weight / weights.total() for text, weight in weights.items()}, len(every)


@pytest.mark.parametrize("word", ["a", "b", "ab", "cab", "abba"])
def test_probabilities_equal_enumeration_over_alignments(noisy, word):
    expected, paths = enumerated(noisy, list(word))
    outputs = noisy.best([word], 1000)[0].outputs
    assert dict(outputs) == pytest.approx(expected, rel=1e-4, abs=1e-9)
    assert [output.confidence for output in outputs] == sorted(dict(outputs).values(), reverse=True)
    assert len(word) == 1 or paths > len(expected) + 1
    best = noisy.best([word])[0].outputs[0]
    assert best.confidence == pytest.approx(expected[best.text], rel=0.4)


@pytest.mark.parametrize("phones", ["A", "B C", "A B"])
def test_probabilities_equal_enumeration_backwards(noisy, phones):
    model = replace(noisy, most_silent=1).reversed()
    expected, _ = enumerated(model, phones.split())
    assert dict(model.best([phones], 1000)[0].outputs) == pytest.approx(expected, rel=1e-4, abs=1e-9)


def test_rules_that_depend_on_the_letters_around_are_learned_exactly(model):
    results = model.best(NEW)
    assert model.family == "joint"
    assert [result.text for result in results] == list(map(pronounce, NEW))
    assert np.median([result.outputs[0].confidence for result in results]) > 0.95


def test_the_same_model_spells(model):
    sounds = list(map(pronounce, NEW))
    spellings = model.reversed().apply(sounds)
    assert np.mean([pronounce(word) == phones for word, phones in zip(spellings, sounds, strict=True)]) > 0.95
    assert model.reversed().reversed().apply(NEW) == sounds


def test_results_do_not_depend_on_the_batch(model):
    many = list(map("".join, product(NEW[:60], repeat=2)))
    assert model.best(many)[::500] == [model.best([word])[0] for word in many[::500]]


def test_there_is_no_limit_on_length(model, noisy):
    long = "bato" * 3000
    assert model.apply([long]) == [pronounce(long)]
    assert noisy.best(["ab" * 300])[0].outputs[0].confidence < 1e-20  # the beam's best is not taken to be likely
    pairs = [*PAIRS[:200], (long[:2000], pronounce(long[:2000]))]
    assert rewrite.train(pairs, source_unit="char", memory=1).apply([long[:400]]) == [pronounce(long[:400])]


def test_the_aligner_finds_the_chunks_that_made_the_pairs():
    random, table = np.random.default_rng(0), np.array([[0, 0], [1, 0], [2, 3], [4, 0], [0, 0], [5, 0]])
    lengths = np.append(random.integers(2, 7, 200), 500)
    sources = Runs.sized(random.integers(1, 6, lengths.sum()), lengths)
    found = alignment.align(sources, sources.spelled(table), 3)
    assert found.tolist() == np.count_nonzero(table[sources.values], axis=1).tolist()


def test_vowels_are_told_from_consonants():
    letters = sorted(set("".join(WORDS)))
    text = np.array([["\n", *letters].index(letter) for letter in "\n".join(WORDS)])
    assert {letter for letter, vowel in zip(letters, find_vowels(text)[1:], strict=True) if vowel} == set("aeio")


@pytest.mark.parametrize(
    ("spelling", "read_as", "remark"),
    [
        ("Bato", ["bato"], '"B" is read as "b"'),
        ("bäto", ["bato"], '"ä" is read as "a"'),
        ("ba'to", ["bato"], "skipped"),
        ("bate cita", ["bate", "cita"], '" " is read as a break'),
        ("-bate--cita.", ["bate", "cita"], '"-" is read as a break'),
    ],
)
def test_unseen_letters_get_stand_ins_and_a_remark(model, spelling, read_as, remark):
    result = model.best([spelling], 3)[0]
    assert result.text == " ".join(map(pronounce, read_as))
    assert result.outputs[0].confidence == pytest.approx(math.prod(r.outputs[0][1] for r in model.best(read_as, 3)))
    assert remark in result.remark
    with pytest.warns(BornlmWarning, match="sentence 2: training never saw"):
        model.apply(["bato", spelling])
    assert model.evaluate([(spelling, result.text)]).adapted == 1


@pytest.mark.parametrize(("spelling", "reason"), [("baжo", '"ж"'), ("b4", '"4"'), ("--", "nothing else")])
def test_what_cannot_be_read_is_refused(model, spelling, reason):
    first, result = model.best(["bato", spelling])
    assert (first.text, result.outputs, reason in result.refusal) == ("B A T O", (), True)


def test_an_output_is_never_empty():
    model = rewrite.train(
        [*PAIRS[:100], *((f"{word}'", phones) for word, phones in PAIRS[:50])], source_unit="char", memory=1
    )
    assert "silent" in model.best(["'"])[0].refusal
    assert model.apply(["e"]) == ["E"]


def test_transliteration_keeps_spaces_and_composes_syllables():
    syllables = dict(
        zip(map("".join, product("gndmb", "aoui")), "가고구기나노누니다도두디마모무미바보부비", strict=True)
    )
    words = [parts for parts in product(syllables, repeat=2) if "bi" not in parts]
    pairs = [("".join(parts), "".join(map(syllables.get, parts))) for parts in words]
    model = rewrite.train(pairs, source_unit="char", target_unit="char", memory=1)
    assert model.best(["bina, domu!"])[0].text == "비나, 도무!"
    assert model.reversed().apply(["비나"]) == ["bina"]
    assert model.unseen_in([("bina", "비나")]).count == 0


def test_variants_are_learned_and_a_pair_that_cannot_be_aligned_is_reported():
    pairs = [*PAIRS[:150], ("x", "E K S T R A"), *[("ot", "O T"), ("ot", "A T")] * 10]
    with pytest.warns(BornlmWarning, match='1 of 171 pairs cannot be aligned .* pair 151, "x"'):
        model = rewrite.train(pairs, source_unit="char", memory=1)
    assert (model.training["unaligned"], model.training["variants"]) == (1, 1)
    assert {output.text for output in model.best(["ot"], 2)[0].outputs} == {"O T", "A T"}


def test_chunks_grow_for_a_script_of_syllables():
    sounds = {"一": "a b c d", "二": "e f", "三": "g h i j k"}
    pairs = [("".join(word), " ".join(map(sounds.get, word))) for n in (1, 2, 3) for word in product(sounds, repeat=n)]
    model = rewrite.train(pairs, source_unit="char", memory=1)
    assert model.apply(["三一一二三"]) == [" ".join(map(sounds.get, "三一一二三"))]


def test_the_smallest_training_sets_work():
    assert rewrite.train([("a", "A")], family="joint", epochs=1).apply(["a a"]) == ["A A"]
    model = rewrite.train(PAIRS[:50], [*PAIRS[50:60], ("ж", "Z")], source_unit="char", epochs=1)
    assert (model.training["pairs"], len(model.training["dev_perplexities"])) == (50, 1)


def test_ctrl_c_keeps_the_models_so_far(monkeypatch):
    real, calls = training.train_corpus, iter([True, False])

    def train_corpus(*arguments):
        if not next(calls):
            raise KeyboardInterrupt
        return real(*arguments)

    monkeypatch.setattr(training, "train_corpus", train_corpus)
    with pytest.warns(BornlmWarning, match="interrupted"):
        model = rewrite.train(PAIRS, source_unit="char", memory=1)
    assert [part.reading.weights for part in model.models] == [(1, 1)]
    assert model.apply(["bato"]) == ["B A T O"]


def test_an_interrupted_run_resumes_to_the_same_model(model, monkeypatch, tmp_path):
    def stop_after_an_epoch(self, epoch, *_):
        monkeypatch.undo()
        raise KeyboardInterrupt

    monkeypatch.setattr(Progress, "epoch", stop_after_an_epoch)
    options = {"source_unit": "char", "epochs": 2, "checkpoint": tmp_path / "checkpoint"}
    with pytest.warns(BornlmWarning, match="interrupted"):
        rewrite.train(PAIRS, **options)
    assert rewrite.train(PAIRS, resume=True, **options).best(NEW, 2) == model.best(NEW, 2)


def test_paths_that_tie_do_not_crowd_out_a_better_one():
    """The chunks of "b" that were seen once are equally likely, outnumber the beam, and come before the usual one."""
    pairs = [*[("ab", "A Z")] * 40, *(("ab", f"A B{n}") for n in range(30))]
    assert rewrite.train(pairs, source_unit="char", memory=1).apply(["ab"]) == ["A Z"]


def test_a_file_gives_the_same_outputs_and_damage_is_refused(model, tmp_path):
    for saved, inputs in ((model.reversed(), ["B A T O"]), (model, NEW[:20])):
        saved.save(tmp_path / "model")
        assert rewrite.load(tmp_path / "model").best(inputs, 3) == saved.best(inputs, 3)
    assert views.inspect(model)["shape"]["links"] == len(model.links) - 1
    header, arrays = storage.read_any(tmp_path / "model")
    for name in ("links", "0.tokens", "1.tokens"):
        for damaged in (arrays[name] * 100, -arrays[name], arrays[name][1:], arrays[name].astype(float)):
            storage.write(tmp_path / "damaged", KIND, header, arrays | {name: damaged})
            with pytest.raises(BornlmError, match="damaged"):
                rewrite.load(tmp_path / "damaged")
