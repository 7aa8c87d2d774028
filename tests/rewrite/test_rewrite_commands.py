"""`bornlm rewrite`, as a user runs it."""

import csv
import json
import subprocess
import sys
from contextvars import copy_context

import pytest

from bornlm import BornlmError, rewrite, storage
from bornlm.cli.app import make_app


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("rewrite")
    (folder / "pairs.tsv").write_text("".join(f"{a}\t{b}\n" for a, b in rewrite.generate("simple-distinct")))
    for family in ("routed", "paper"):
        arguments = ["train", folder / "pairs.tsv", "-o", folder / family, "--family", family, "-q"]
        copy_context().run(make_app("rewrite"), ["rewrite", *map(str, arguments)], standalone_mode=False)
    return folder


@pytest.fixture
def run(folder, command, monkeypatch):
    """Runs a command beside the models, with `text` in in.txt."""
    monkeypatch.chdir(folder)

    def run(line, text=""):
        (folder / "in.txt").write_text(text, "utf-8")
        return command("rewrite", *line.split())

    return run


def test_generate_train_and_evaluate(run, folder):
    _, drawn, _ = run("generate syllogisms -n 40 --rest rest.tsv --seed 2")
    _, out, err = run("train in.txt -o model", drawn)
    assert not out
    assert "Read 40 pairs" in err
    assert not (folder / "model.checkpoint").exists()
    summary = json.loads(run("eval model rest.tsv --json")[1])
    assert (summary["exact_match"], summary["pairs"]) == (1, 80)


@pytest.mark.parametrize("family", ["routed", "paper"])
def test_refused_lines_stay_aligned(run, family):
    lines = ["john hug helen", "john hugs helen", "", "john " * 201, "john\thug", "<s> chris  hit diane </s>"]
    status, out, err = run(f"apply {family} in.txt", "\n".join(lines))
    assert status == 1
    assert out == "helen is hug by john\n\n\n\n\ndiane is hit by chris\n"
    unknown, long, tab = err.splitlines()
    assert 'line 2: training never saw the source word "hugs"' in unknown
    assert "line 4: the sentence has 201 words" in long
    assert "line 5: it holds a tab" in tab


@pytest.mark.parametrize("family", ["routed", "paper"])
def test_confidences_and_the_best_few(run, family):
    text, confidence = run(f"apply {family} in.txt --confidence", "john hug helen")[1].split("\t")
    header, *rows = csv.reader(run(f"apply {family} in.txt -k 3", "\njohn hug helen")[1].splitlines(), delimiter="\t")
    assert header == ["line", "rank", "output", "confidence"]
    assert rows[0][:3] == ["2", "1", text]
    assert len({row[2] for row in rows}) == 3
    assert 1 >= float(confidence) == pytest.approx(float(rows[0][3]), abs=0.01)
    assert float(confidence) > max(0.9, float(rows[1][3]))


def test_ids_and_columns(run):
    assert run("apply routed in.txt --ids", "u1 john hug helen\n")[1] == "u1 helen is hug by john\n"
    targets = [target for _, target in rewrite.generate("simple-distinct")]
    assert run("apply routed pairs.tsv --column 1")[1].splitlines() == targets


def test_eval_counts_refusals_copies_and_the_inexpressible(run):
    pairs = [
        "john hug helen\thelen is hug by john",
        "mary hug helen\thelen is hug by john",
        "john hug helen\tjohn hug helen",
        "john hug helen\thelen is hugged by john",
        "john hit chris\tchris is hit by john",
    ]
    assert json.loads(run("eval routed in.txt --json", "\n".join(pairs))[1]) == {
        "exact_match": 2 / 5,
        "pairs": 5,
        "refused": 1,
        "copies": 1,
        "exact_match_without_copies": 2 / 4,
        "inexpressible": 1,
        "exact_match_expressible": 2 / 4,
        "sources": 3,
        "exact_match_by_source": 2 / 3,
        "word_error_rate": 1 / 3,
        "symbol_error_rate": 1 / 3,
        "adapted": 0,
    }


def test_backwards(run, folder):
    (folder / "swap.json").write_text('{"times": [0, 1.5]}')
    run("train in.txt -o swap --family paper --extra-states 0 --preparation swap.json", "a b\tx y\nb a\ty x\na\tx\n")
    assert run("apply swap in.txt --backwards", "y x\nx y\n")[1] == "b a\na b\n"
    assert json.loads(run("eval swap in.txt --backwards --json", "b a\ty x\n")[1])["exact_match"] == 1


@pytest.mark.parametrize(
    ("line", "text", "message"),
    [
        ("apply routed in.txt --backwards", "", "needs --family paper"),
        ("apply routed in.txt -k 0", "", "from 1 to 1,000"),
        ("train pairs.tsv -o pairs.tsv", "", "would overwrite"),
        ("train pairs.tsv -o m --family paper --preparation in.txt", "{", "line 1: not valid JSON"),
        ("train pairs.tsv -o m --family paper --preparation in.txt", '{"time": []}', "no keys but"),
        ("generate hard", "", "one of simple"),
        ("generate simple --rest r", "", "needs -n"),
    ],
)
def test_mistakes(run, line, text, message):
    status, out, err = run(line, text)
    assert (status, out, err.count("\n")) == (1, "", 1)
    assert message in err


def test_the_library_raises_on_a_refusal(folder):
    with pytest.raises(BornlmError, match=r'sentence 2: .* "mary"'):
        rewrite.load(folder / "routed").apply([["john", "hug", "helen"], "mary"])


@pytest.mark.parametrize("family", ["routed", "paper"])
def test_a_file_whose_parts_disagree_is_damaged(folder, tmp_path, family):
    with storage.read(folder / family, "sentence transducer") as (header, arrays):
        header["source"]["symbols"] += list("abcdefghijklm")
    storage.write(tmp_path / "model", "sentence transducer", header, arrays)
    with pytest.raises(BornlmError, match="damaged"):
        rewrite.load(tmp_path / "model")


def test_apply_reads_standard_input_and_imports_neither_torch_nor_numba(folder):
    command = [sys.executable, "-X", "importtime", "-m", "bornlm", "rewrite", "apply", folder / "routed", "-"]
    done = subprocess.run(command, input="john hug helen\nmary\n", capture_output=True, text=True)
    assert (done.returncode, done.stdout) == (1, "helen is hug by john\n\n")
    imported = {line.split()[-1] for line in done.stderr.splitlines()}
    assert "numpy" in imported
    assert not imported & {"torch", "numba"}


@pytest.mark.parametrize("line", ["eval routed in.txt", "train pairs.tsv --dev in.txt -o other --epochs 1 -q"])
def test_unknown_words_are_counted_and_named(run, line):
    status, _, err = run(line, "john hug helen\thelen is hug by john\njohn sees helen\thelen is seen by john\n")
    assert status == 0
    assert 'bornlm: in.txt: 2 of 16 symbols are unknown to the model ("sees", "seen")' in err.splitlines()
