import errno
import json
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from optional import needs
from oracles import Literal
from view_oracles import one_context, spelled, transducer

import bornlm
from bornlm import rewrite, views


@pytest.fixture
def run(command):
    record = {"family": "free", "train_perplexities": [3.5, 3.25], "dev_perplexities": [], "refitted": True}
    replace(Literal(contexts=1, rank=1, memory=2).model(), training=record).save("lm")
    transducer().save("paper")
    return command


def fields(text):
    return {line[:24].strip(): line[24:] for line in text.splitlines()}


def test_inspect(run):
    report, shown = json.loads(run("inspect", "lm", "--json").out), fields(run("inspect", "lm").out)
    assert report == views.inspect(bornlm.load("lm"))
    assert (shown["symbols"], shown["train perplexities"], shown["refitted"]) == ("(2) a b", "3.5 3.25", "yes")
    assert shown["memory lasts"].startswith(f"{report['spectrum']['length']:.2f} symbols")
    assert "memory lasts" not in run("inspect", "lm", "--no-spectrum").out
    assert fields(run("inspect", "paper").out)["states"] == "6"
    one_context(np.eye(2)).save("own")
    assert fields(run("inspect", "own").out)["memory lasts"].startswith("for ever")


def test_inspect_shortens_an_inventory_and_shows_what_is_invisible(run):
    spelled(["\x1b", *map(str, range(150))], contexts=1).save("wide")
    out = run("inspect", "wide").out
    assert "(151) <U+001B> 0 1" in out
    assert "and 51 more" in " ".join(out.split())


def test_a_routed_transducer_is_described_but_has_no_circuit(run):
    rewrite.train([("a b", "b a"), ("b a", "a b")], routes=2, channels=1, feedback=0, epochs=1).save("routed")
    report = json.loads(run("inspect", "routed", "--json").out)
    assert report["shape"]["routes"] == 2 * report["training"]["members"]
    assert fields(run("inspect", "routed").out)["source words"] == "(2) a b"
    assert "this is a routed transducer" in run("circuit", "routed").err
    assert run("plot", "training", "routed", "-o", "curve.svg").status == 0


@pytest.mark.parametrize(
    ("arguments", "name", "magic"),
    [
        (["training", "lm"], "out.PNG", b"\x89PNG"),
        (["sequence", "lm", "abba"], "out.svg", b"<?xml"),
        (["amplitudes", "paper", "a b", "--target", "b a"], "out.pdf", b"%PDF"),
    ],
)
def test_plot(run, arguments, name, magic):
    assert run("plot", *arguments, "-o", name)[:2] == (0, "")
    assert Path(name).read_bytes().startswith(magic)


def test_circuit(run):
    qasm3 = pytest.importorskip("qiskit.qasm3")
    printed = run("circuit", "lm", "--steps", 2).out
    assert [register.name for register in qasm3.loads(printed).cregs] == ["step1", "step2", "start"]
    rows = run("circuit", "lm", "--steps", 2, "-o", "lm.qasm", "--shots", 50, "--seed", 3).rows
    assert Path("lm.qasm").read_text("utf-8") == printed
    counts = views.circuit(bornlm.load("lm"), steps=2).run(50, seed=3)
    assert {row["outcome"]: int(row["count"]) for row in rows} == {"".join(key): n for key, n in counts.items()}


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("circuit lm -o lm", "overwrite an input"),
        ("plot training lm -o link.png", "overwrite an input"),
        ("plot training lm -o out.doc", ".png, .svg, .pdf"),
        ("plot training lm -o nowhere/out.png", "does not exist"),
        ("plot training paper -o old.png", "no finished epoch"),
        pytest.param("circuit paper --shots 5 -o old.qasm", "measures nothing", marks=needs("qiskit")),
        ("circuit lm --seed 1", "needs --shots"),
        ("inspect old.png", "not a bornlm model"),
        ("inspect absent", "no such file"),
    ],
)
def test_a_failure_is_one_line_and_changes_no_file(run, arguments, message):
    Path("old.png").write_bytes(b"\x89PNG old")
    Path("old.qasm").write_text("OPENQASM 3.0;")
    Path("link.png").symlink_to("lm")
    before = {path: path.read_bytes() for path in Path().iterdir()}
    status, out, err = run(*arguments.split())
    assert (status, out, err.count("\n")) == (1, "", 1)
    assert message in err
    assert {path: path.read_bytes() for path in Path().iterdir()} == before


@needs("qiskit")
def test_a_full_disk_leaves_the_old_file(run, monkeypatch):
    def fill(_):
        raise OSError(errno.ENOSPC, "No space left on device")

    Path("old").write_text("OPENQASM 3.0;")
    monkeypatch.setattr("os.fsync", fill)
    assert "cannot write old: No space" in run("circuit", "paper", "-o", "old").err
    assert (Path("old").read_text(), len(list(Path().iterdir()))) == ("OPENQASM 3.0;", 3)


@pytest.mark.parametrize(
    ("module", "extra", "arguments"),
    [
        ("matplotlib.figure", "plot", "plot training lm -o out.png"),
        ("matplotlib.font_manager", "plot", "plot sequence lm ab -o out.png"),
        ("qiskit", "qiskit", "circuit lm"),
        ("qiskit_aer", "qiskit", "circuit lm --shots 1"),
    ],
)
def test_a_missing_extra_is_named(run, monkeypatch, module, extra, arguments):
    monkeypatch.setitem(sys.modules, module, None)
    assert f".[{extra}]" in run(*arguments.split()).err


def test_other_commands_load_no_view():
    loaded = subprocess.check_output([sys.executable, "-c", "import sys, bornlm.cli; print(*sys.modules)"], text=True)
    assert not [name for name in loaded.split() if name.startswith(("bornlm.views", "matplotlib", "qiskit"))]
