import gzip
import json
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from oracles import toy_words

import bornlm

WORDS = toy_words(400)
BORNLM = [sys.executable, "-m", "bornlm"]


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    path = tmp_path_factory.mktemp("cli") / "model"
    bornlm.train([*WORDS, 'p"a\tta'], unit="char", memory=4).save(path)
    return path


def write(name, lines):
    Path(name).write_text("".join(f"{line}\n" for line in lines), encoding="utf-8")
    return name


def test_train_shows_its_work_and_equals_the_library(command):
    result = command("train", write("words", WORDS), "--unit", "char", "--memory", 4, "-o", "model")
    assert (result.status, result.out) == (0, "")
    assert "400 sequences" in result.err
    assert "dev perplexity" in result.err
    assert sorted(path.name for path in Path().iterdir()) == ["model", "words"]
    bornlm.train(WORDS, unit="char", memory=4).save("twin")
    assert Path("model").read_bytes() == Path("twin").read_bytes()


def test_every_format_gives_the_same_model(command):
    spaced = [" ".join(word) for word in WORDS]
    Path("a.gz").write_bytes(gzip.compress("\r\n".join(spaced).encode("utf-8-sig")))
    inputs = [
        ["-"],
        ["a.gz"],
        [write("text", (f"utt-{i} {line}" for i, line in enumerate(spaced))), "--ids"],
        [write("a.csv", ["n;ipa", *(f"1;{line}" for line in spaced)]), "--column", "ipa", "--counts", "n"],
        [write("a.pautomac", ["400 12", *(f"{len(word)} {' '.join(word)}" for word in WORDS)])],
    ]
    for i, source in enumerate(inputs):
        assert command("train", *source, "--memory", 2, "--epochs", 1, "-o", i, stdin="\n".join(spaced)).status == 0
    assert len({Path(str(i)).read_bytes() for i in range(len(inputs))}) == 1


def test_score_gives_every_row_back(command, model):
    lines = ["pata", "", '"pa"\tta', "paZa", "pa\rta"]
    rows = command("score", model, "-", "--format", "text", stdin="\n".join(lines)).rows
    assert list(rows[0]) == ["text", "logprob", "tokens", "oov"]
    assert [(row["text"], row["tokens"], row["oov"]) for row in rows] == list(zip(lines, "51856", "00011", strict=True))
    assert [float(row["logprob"]) for row in rows] == pytest.approx(bornlm.load(model).logprob(lines), abs=1e-6)
    assert command("score", model, "-").out == "text\tlogprob\ttokens\toov\n"


def test_per_token_surprisal(command, model):
    rows = command("score", model, "-", "--ids", "--per-token", stdin="u1 pa\nu2\n").rows
    assert [list(row.values())[:4] for row in rows] == [
        ["1", "u1", "1", "p"],
        ["1", "u1", "2", "a"],
        ["1", "u1", "3", "</s>"],
        ["2", "u2", "1", "</s>"],
    ]
    assert float(rows[1]["surprisal"]) == pytest.approx(
        -np.log(bornlm.load(model).next_probabilities("p")["a"]), abs=1e-5
    )


def test_eval_counts_rows_as_copies(command, model):
    copies = json.loads(command("eval", model, "-", "--json", stdin="pata\npata\n\npeZi\n").out)
    counted = command("eval", model, write("a.tsv", ["pata\t2", "peZi\t1"]), "--column", 1, "--counts", 2, "--json")
    assert json.loads(counted.out) == pytest.approx(copies)
    assert (copies["tokens"], copies["sequences"], copies["oov"]) == (15, 3, 1)
    assert copies["perplexity"] == pytest.approx(np.exp(-copies["logprob"] / 15))


def test_sample(command, model):
    lines = command(
        "sample", model, "-n", 300, "--seed", 1, "--unique", "--exclude", write("known", WORDS)
    ).out.splitlines()
    assert len(set(lines) - set(WORDS)) == len(lines) == 300
    assert "cut at 2 symbols" in command("sample", model, "--max-length", 2, "--seed", 1).err


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("train words -o old", "--unit char"),
        ("train missing -o old", "cannot read missing"),
        ("train words --unit char -o old --memory 99999", "it would fit with"),
        ("train words --unit char -o words", "overwrite an input"),
        ("train words --unit char -o nowhere/model", "does not exist"),
        ("train words --unit char -o .", "not a regular file"),
        ("train words --unit letters -o old", "--unit"),
        ("train words", "-o"),
        ("train words --unit char -o text", "not a bornlm model"),
        ("eval text words", "not a bornlm model"),
        ("sample missing", "no such file"),
    ],
)
def test_a_mistake_gets_one_line_and_destroys_nothing(command, model, arguments, message):
    write("words", WORDS), write("text", ["precious"]), shutil.copy(model, "old")
    result = command(*arguments.split(), *["-q"] * arguments.startswith("train"))
    assert result.status != 0
    assert message in result.err
    assert result.err.count("\n") == 1
    assert Path("old").read_bytes() == model.read_bytes()
    assert Path("text").read_text() == "precious\n"
    assert Path("words").read_text().split() == WORDS


def test_scoring_imports_no_torch(model):
    result = subprocess.run(
        [sys.executable, "-X", "importtime", *BORNLM[1:], "score", model, "-"],
        input="pata",
        capture_output=True,
        text=True,
    )
    assert result.stdout.startswith("text")
    assert " numba" in result.stderr
    assert " torch" not in result.stderr


def test_the_help_imports_no_numba():
    result = subprocess.run([sys.executable, "-X", "importtime", *BORNLM[1:], "--help"], capture_output=True, text=True)
    assert "rescore" in result.stdout
    assert " numba" not in result.stderr


def test_a_closed_pipe_is_quiet(model):
    with subprocess.Popen(
        [*BORNLM, "sample", model, "-n", "9999999"], stdout=subprocess.PIPE, stderr=subprocess.PIPE
    ) as process:
        process.stdout.readline()
        process.stdout.close()
        assert process.stderr.read() == b""


@pytest.mark.parametrize("how", [signal.SIGINT, signal.SIGKILL])
def test_a_stopped_run_spares_the_old_file_and_resumes(command, model, how):
    arguments = ["train", write("words", WORDS), "--unit", "char", "--memory", "4", "--epochs", "30", "--dev", "words"]
    shutil.copy(model, "model")
    start = "import signal, bornlm.cli; signal.signal(signal.SIGINT, signal.default_int_handler); bornlm.cli.main()"
    with subprocess.Popen(
        [sys.executable, "-c", start, *arguments, "-o", "model"], stderr=subprocess.PIPE, text=True
    ) as process:
        next(line for line in process.stderr if line.startswith("epoch 1/"))
        process.send_signal(how)
        process.stderr.read()
    assert Path("model").read_bytes() == model.read_bytes()
    if how == signal.SIGINT:
        assert process.returncode == 130
        assert bornlm.load("model.interrupted").training["interrupted"]
    assert "Resuming after epoch" in command(*arguments, "-o", "model", "--resume").err
    command(*arguments, "-o", "unbroken")
    assert Path("model").read_bytes() == Path("unbroken").read_bytes()


def test_an_empty_file_excludes_nothing(command, model):
    assert command("sample", model, "--seed", 1, "--exclude", write("none", [])) == command(
        "sample", model, "--seed", 1
    )


def test_a_model_is_not_given_an_arpa_files_name(command):
    assert "bornlm export" in command("train", write("words", WORDS), "--unit", "char", "-o", "lm.arpa").err
    assert not Path("lm.arpa").exists()


def test_version(command):
    assert command("--version") == (0, f"bornlm {bornlm.__version__}\n", "")
