"""`score --per-token` on sequences that are longer than a block of the file."""

import gzip
import tracemalloc
from pathlib import Path

import numpy as np
import pytest
from oracles import Literal

import bornlm
from bornlm.cli import token_table
from bornlm.text import Chunk, Layout, Vocabulary, from_files, make_corpus, read_chunks

SYMBOLS = {"token": ("a", "bb", '"', "日本"), "char": ("a", " ", "é", "日"), "segment": ("a", " ", "t͡ʃ", "ɑ̃ː")}


def model_of(unit):
    return bornlm.LanguageModel(Vocabulary(SYMBOLS[unit], unit), Literal(symbols=6).model().instrument)


def random_line(pieces, length, seed=0):
    return "".join(np.random.default_rng(seed).choice(pieces, length))


def expected_rows(model, lines):
    corpus = make_corpus(lines, vocabulary=model.vocabulary, keep_empty=True)
    places = [(row, place) for row, length in enumerate(np.diff(corpus.offsets), 1) for place in range(1, length + 1)]
    return [
        {
            "row": str(row),
            "position": str(place),
            "symbol": model.vocabulary.names[symbol],
            "surprisal": f"{-value:.6f}",
        }
        for (row, place), symbol, value in zip(places, corpus.symbols, model.token_logprobs(corpus), strict=True)
    ]


@pytest.fixture(autouse=True)
def small_blocks(monkeypatch):
    monkeypatch.setattr(from_files, "BLOCK_BYTES", 301)
    monkeypatch.setattr(token_table, "SLICE_BYTES", 1000)


@pytest.mark.filterwarnings("ignore:in.txt. 1 of")
@pytest.mark.parametrize("ending", ["\n", "\r\n", ""])
@pytest.mark.parametrize(
    ("unit", "pieces"),
    [
        ("token", ["a ", "bb ", '"  ', "日本\t", "<unk> "]),
        ("char", ["a", " ", "e\u0301", "日", "<unk>"]),
        ("segment", ["a", "a a", "t͡ʃ", "ɑ̃ː"]),
    ],
)
def test_long_lines_score_as_they_do_whole(command, unit, pieces, ending):
    first, second, third = (random_line(pieces, 900, seed) for seed in range(3))
    lines = ["a", first, f"<s> {second} </s>", "", "a" * 2000 + " a", third]
    model_of(unit).save("model")
    Path("in.txt").write_bytes(((ending or "\n").join(lines) + ending).encode())
    chunks = list(read_chunks("in.txt", Layout("text"), model_of(unit).vocabulary, every_row=True, cut=True))
    assert sum(chunk.unfinished for chunk in chunks) > 8
    result = command("score", "model", "in.txt", "--per-token", "--format", "text")
    assert result.rows == expected_rows(model_of(unit), lines)


@pytest.mark.filterwarnings("ignore:second lacks")
def test_a_mixture_carries_both_states(command):
    model_of("char").save("first")
    bornlm.LanguageModel(Vocabulary(("a", "b"), "char"), Literal(symbols=4).model().instrument).save("second")
    lines = [random_line(["a", "b", "é"], 1000), "ab"]
    Path("in.txt").write_text("\n".join(lines), encoding="utf-8")
    result = command("score", "first", "in.txt", "--per-token", "--ngram", "second", "--mix", 0.3)
    assert result.rows == expected_rows(bornlm.mix("first", "second", weight=0.3), lines)


@pytest.mark.parametrize("width", [60, 100, 10_000])
def test_long_records_score_as_they_do_whole(command, width):
    records = {"one": random_line(["a", "é"], 3000), "none": "", "short": "aa", "two": random_line(["a", "é"], 1000)}
    lines = []
    for name, text in records.items():
        lines += [
            f">{name} {'about > ' * 50}",
            ";a" * 200,
            *(text[at : at + width] for at in range(0, len(text), width)),
        ]
    Path("in.fa.gz").write_bytes(gzip.compress("\n".join(lines).encode()))
    model_of("char").save("model")
    expected = expected_rows(model_of("char"), records.values())
    expected = [row | {"id": list(records)[int(row["row"]) - 1]} for row in expected]
    assert command("score", "model", "in.fa.gz", "--per-token").rows == expected


@pytest.mark.parametrize(("name", "start"), [("in.txt", ""), ("in.fa", ">id\n")])
def test_memory_does_not_grow_with_a_sequence(tmp_path, monkeypatch, name, start):
    monkeypatch.setattr(from_files, "BLOCK_BYTES", 30_000)
    peaks, vocabulary = [], model_of("char").vocabulary
    for length in (200_000, 2_000_000):
        (tmp_path / name).write_text(start + "a" * length)
        tracemalloc.start()
        chunks = read_chunks(tmp_path / name, Layout(), vocabulary, every_row=True, cut=True)
        assert sum(len(chunk.corpus.symbols) - 1 for chunk in chunks) == length
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[1] < 1.2 * peaks[0]


def test_surprisals_are_spelled_as_python_spells_them(capsys):
    values = [
        0,
        1e-7,
        0.9999996,
        12.5,
        123456.789,
        -0.25,
        np.inf,
        np.nan,
        *np.random.default_rng(0).exponential(5, 200),
    ]
    corpus = make_corpus([["a"] * (len(values) - 1)])
    token_table.print_token_table(
        [(Chunk(("text",), [1], [("",)], [""], corpus=corpus), -np.array(values))], corpus.vocabulary
    )
    assert [line.split("\t")[-1] for line in capsys.readouterr().out.splitlines()[1:]] == [f"{x:.6f}" for x in values]
