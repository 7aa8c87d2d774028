import gzip
import io
import tracemalloc
from functools import partial

import numpy as np
import pytest
from oracles import Literal

import bornlm
from bornlm.errors import BornlmError, BornlmWarning
from bornlm.rewrite.pairs import read_pairs
from bornlm.text import Layout, Vocabulary, read_chunks, read_corpus, read_lines, read_symbols

ABC = Vocabulary(("a", "b", "c"), "token")


def test_arrays(write):
    corpus = read_corpus(write("b a\nc b a\n"))
    assert corpus.vocabulary == ABC
    assert corpus.symbols.tolist() == [2, 1, 0, 3, 2, 1, 0]
    assert corpus.offsets.tolist() == [0, 3, 7]
    assert corpus.weights.tolist() == [1, 1]
    assert corpus.groups is None
    assert (corpus.symbols.dtype, corpus.offsets.dtype) == (np.int32, np.int64)


@pytest.mark.parametrize("unit", ["token", "char"])
@pytest.mark.parametrize(
    "content",
    [
        "é b\nc d",
        "é b\rc d\r",
        "\ufeffé b\r\nc d\r\n",
        "\ufeffé b\n\ufeffc d\n",
        "\n\né b\n \t\nc d\n\n",
        "e\u0301 b\nc d\n",
        "<s> é b </s>\n<s> c d\n",
    ],
)
def test_saved_another_way(read, content, unit):
    assert read(content, unit=unit) == {"token": [["é", "b"], ["c", "d"]], "char": [[*"é b"], [*"c d"]]}[unit]


def test_only_ascii_white_space_splits(read):
    assert read("a\xa0b\u2028c \x0c d\x1ce\n") == [["a\xa0b\u2028c", "d\x1ce"]]


def test_keep_empty(read):
    assert read("a b\n\nb a\n", keep_empty=True) == [["a", "b"], [], ["b", "a"]]


def test_gzip_and_standard_input(read, monkeypatch):
    assert read(gzip.compress(b"x\ta b\n"), "t.TSV.gz", column=2) == [["a", "b"]]
    monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO("é\r\n\nb".encode()), "ascii"))
    assert list(read_lines("-")) == ["é", "", "b"]


def test_kaldi(read):
    assert read("u1 a  b \n\nu2\nu2\tb a\n", ids=True) == [["a", "b"], [], ["b", "a"]]
    assert read("u1  hi you \n", unit="char", ids=True) == [[*"hi you"]]


def test_fasta(read):
    assert read(";note\n>one first\nAC\nG T\n\n>none\n>two\r\nTT\r\n", "x.fa") == [[*"ACGT"], [], [*"TT"]]


def test_genome_is_one_sequence(write):
    corpus = read_corpus(write(">chr\n" + ("ACGT" * 20 + "\n") * 25_000, "x.fna"))
    assert corpus.offsets.tolist() == [0, 2_000_001]
    assert np.array_equal(corpus.symbols[:-1], np.tile([1, 2, 3, 4], 500_000))


@pytest.mark.parametrize("name", ["1.pautomac", "1.pautomac.train"])
def test_pautomac(read, name):
    assert read("3 11\n2 0 10\n0\n1 3 \n\n", name) == [["0", "10"], [], ["3"]]


@pytest.mark.parametrize(
    ("content", "name", "message"),
    [
        ("a b\né b\n".encode("latin-1"), "t.txt", "t.txt, line 2: byte 0xe9 is not UTF-8"),
        ("a b\n".encode("utf-16"), "t.txt", "t.txt is in UTF-16"),
        ("a b\n".encode("utf-16-be"), "t.txt", "t.txt is in UTF-16"),
        (b"\x90\x01\0\0\0\0\0\0{}", "t.txt", "line 1: byte 0x90 is not UTF-8"),
        (b"a b\n" * 200_000 + b"\xff", "t.txt", "line 200001: .* not UTF-8"),
        (gzip.compress(b"a b\n" * 99, mtime=0)[:-9], "t.gz", "not a complete gzip file"),
        ("a b\n", "t.gz", "not a complete gzip file"),
        ("\n \n", "t.txt", "holds no sequences"),
        ("a b\n\na </s> <s> b\n", "t.txt", "line 3: <s> and </s> are reserved"),
        ("ACGT\n", "t.fasta", 'line 1: FASTA starts with ">"'),
        (">a\nAC>b\nGT\n", "t.fasta", "line 2: .* inside a sequence"),
        ("2 0 1\n", "t.pautomac", "line 1: PAutomaC starts with"),
        ("1 2\n3 0 1\n", "t.pautomac", 'line 2: the length is given as "3", but is 2'),
        ("2 2\n2 0 1\n", "t.pautomac", "declares 2 sequences, but 1 follow"),
    ],
    ids=lambda value: value if isinstance(value, str) else "bytes",
)
def test_bad_files(read, content, name, message):
    with pytest.raises(BornlmError, match=message):
        read(content, name)


@pytest.mark.parametrize("value", [None, 3, b"a", ["a"], "a\0", "\ud800"])
def test_arguments_of_the_wrong_type(write, value):
    path = write("a b\n")
    for call in (
        lambda: read_corpus(value),
        lambda: list(read_lines(value)),
        lambda: read_symbols(path, value),
        lambda: list(read_chunks(path, Layout(), value, every_row=True)),
        lambda: read_corpus(path, [value]),
        lambda: Layout(column=[value]),
    ):
        with pytest.raises(BornlmError):
            call()


def test_a_symbol_table_for_characters(write):
    path = write("<eps> 0\n<blk> 1\n[PAD] 2\na 3\n<space> 4\n< 5\n#0 6\n")
    assert read_symbols(path, "char") == ["a", " ", "<"]


def test_unreadable_paths(tmp_path):
    for path in (tmp_path, tmp_path / "missing.txt"):
        with pytest.raises(BornlmError, match=f"cannot read .*{path.name}"):
            read_corpus(path)


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ({"ids": True, "column": 2}, "`column` .* cannot go with `ids=True`"),
        ({"ids": True, "format": "csv"}, "`ids=True` cannot go with"),
        ({"format": "fasta", "counts": "n"}, "`counts` .* cannot go with `format=.fasta"),
        ({"log_counts": True}, "needs `counts`"),
        ({"column": "0"}, "number from 1"),
        ({"format": "docx"}, "`format` is one of"),
    ],
)
def test_contradictory_flags(flags, message):
    with pytest.raises(BornlmError, match=message):
        Layout(**flags)


def test_score_gets_every_row_and_eval_does_not(write, spell):
    path = write("u1 a b\n\nu2 z <unk> c\n")
    with pytest.warns(BornlmWarning, match=r'1 of 5 symbols is unknown to the model \("z"\)'):
        (chunk,) = read_chunks(path, Layout(ids=True), ABC, every_row=True)
        (filled,) = read_chunks(path, Layout(ids=True), ABC, every_row=False)
    assert chunk.header == ("id", "text")
    assert chunk.fields == [("u1", "a b"), ("", ""), ("u2", "z <unk> c")]
    assert spell(chunk.corpus) == [["a", "b"], [], ["<unk>", "<unk>", "c"]]
    assert [fields[0] for fields in filled.fields] == ["u1", "u2"]


@pytest.mark.parametrize(
    ("content", "name", "column", "header"),
    [
        ("", "t.txt", None, ("text",)),
        ("\ufeff", "t.txt", None, ("text",)),
        ("", "t.csv", 1, ("column1",)),
        ("id,ipa\n", "t.csv", "ipa", ("id", "ipa")),
    ],
)
def test_an_empty_file_has_a_header(write, content, name, column, header):
    (chunk,) = read_chunks(write(content, name), Layout(column=column), ABC, every_row=True)
    assert (chunk.header, chunk.fields, chunk.corpus.offsets.tolist()) == (header, [], [0])


def test_chunks_add_up_to_the_corpus(write):
    path = write("a b c\nb a\nc c c b\n" * 40_000 + "0 a\n")
    whole = read_corpus(path)
    parts = [chunk.corpus.symbols for chunk in read_chunks(path, Layout(), whole.vocabulary, every_row=True)]
    assert len(parts) > 1
    assert whole.symbols[:4].tolist() == [2, 3, 4, 0]
    assert np.array_equal(np.concatenate(parts), whole.symbols)


def test_memory_is_near_four_bytes_a_token(write):
    path = write(("the quick brown fox " * 10 + "\n") * 20_000)
    tracemalloc.start()
    corpus = read_corpus(path, unit="char")
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 6 * len(corpus.symbols)


@pytest.mark.parametrize("array", [np.zeros(0), np.zeros(3), np.array(["tsv", "csv"])])
def test_an_array_for_a_switch_or_a_format_is_refused(write, array):
    path, model = write("a\tb\n"), Literal().model()
    calls = [
        *(partial(Layout, **{name: array}) for name in ("format", "ids", "log_counts", "header", "keep_empty")),
        *(partial(read_pairs, path, **{name: array}) for name in ("format", "header")),
        *(
            partial(bornlm.train, ["a"], **{name: array})
            for name in ("keep_empty", "resume", "progress", "distributed")
        ),
        lambda: list(read_chunks(path, Layout(), ABC, every_row=array)),
        partial(model.sample, unique=array),
        partial(model.perplexity, ["a"], keep_empty=array),
    ]
    for call in calls:
        with pytest.raises(BornlmError):
            call()


def test_a_folder_name_that_is_too_long():
    with pytest.raises(BornlmError, match="too long"):
        bornlm.speech.read_kaldi_nbest("n" * 5000)
