import json
import subprocess
import sys
from pathlib import Path

import pytest
from oracles import Literal
from pattern_oracles import SHAPES, enumerated, renamed

from bornlm.queries import statistics


@pytest.fixture
def table(command):
    """The model file "m", whose symbols are PRP$ and a full stop, and the probabilities of its sequences."""
    model, table, _ = enumerated(SHAPES[3], end=15.0)
    renamed(model, "PRP$", ".").save("m")
    Path("classes.txt").write_text("N = PRP$\n")
    return {" ".join(text).replace("a", "PRP$").replace("b", "."): mass for text, mass in table.items()}


def test_prob(command, table):
    result = command("prob", "m", "<N> '.'", "--classes", "classes.txt", "--json")
    assert json.loads(result.out)["probability"] == pytest.approx(table["PRP$ ."], rel=1e-5)
    assert not result.err
    result = command("prob", "m", ". .*", "--invert")
    assert float(result.out.split()[1]) == pytest.approx(table[""], rel=1e-5)
    assert result.err.count("was read as any one symbol") == 1
    assert int(command("prob", "m", "PRP${400}").out.split()[1].partition("e")[2]) < -400


def test_best_and_sample(command, table):
    rows = command("best", "m", "PRP$ .+", "-k", 3).rows
    expected = sorted((text for text in table if text.startswith("PRP$ ")), key=table.get, reverse=True)
    assert [row["sequence"] for row in rows] == expected[:3]
    assert set(command("sample", "m", "-n", 50, "--pattern", "PRP$ .", "--seed", 0).out.splitlines()) == {
        "PRP$ .",
        "PRP$ PRP$",
    }


def test_fill(command, table):
    share = table["PRP$ ."] / (table["PRP$ ."] + table["PRP$ PRP$"])
    gap = {(row["position"], row["symbol"]): float(row["probability"]) for row in command("fill", "m", "PRP$ .").rows}
    assert gap == pytest.approx({("2", "."): share, ("2", "PRP$"): 1 - share}, rel=1e-4)
    summary = json.loads(command("fill", "m", "PRP$ .", "-k", 1, "--json").out)
    assert summary["remaining"] == pytest.approx(min(share, 1 - share), rel=1e-4)
    result = command("fill", "m", "PRP$ .*", "-k", 1)
    assert result.rows[0]["sequence"] == "PRP$"
    assert "all other fillings" in result.err


def test_stats(command, table):
    assert float(command("stats", "m").rows[1]["probability"]) == pytest.approx(table["."] + table["PRP$"], rel=1e-4)
    assert command("stats", "m", "symbols", "--pattern", "PRP${3}").rows[0] == {"symbol": "PRP$", "count": "3"}
    pairs = json.loads(command("stats", "m", "pairs", "--json").out)["pairs"]
    assert pairs[0] == {"first": "<s>", "second": "</s>", "count": pytest.approx(table[""], rel=1e-5)}
    rows = command("stats", "m", "pairs", "--pattern", "PRP${3} '.'", "--among", "PRP$").rows
    assert [(row["first"], row["second"], row["count"]) for row in rows] == [
        ("<s>", "</s>", "0"),
        ("<s>", "PRP$", "1"),
        ("PRP$", "</s>", "0"),
        ("PRP$", "PRP$", "2"),
    ]


def test_stats_says_when_it_lists_only_some_pairs(command, table, monkeypatch):
    assert "commonest" not in command("stats", "m", "pairs").err
    monkeypatch.setattr(statistics, "PAIRED", 1)
    result = command("stats", "m", "pairs")
    assert len(result.rows) == 4
    assert "the 1 commonest symbols" in result.err


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["prob", "m", "NN"], 'no symbol "NN"'),
        (["prob", "m", "<N>", "--classes", "none.txt"], "cannot read none.txt"),
        (["best", "m", "PRP$", "-k", 0], "-k must be"),
        (["fill", "m", "PRP$"], "no gap"),
        (["sample", "m", "--invert"], "need --pattern"),
        (["stats", "m", "--max-length", -1], "--max-length must be"),
        (["stats", "m", "pairs", "--among", "PRP$ NN"], 'no symbol "NN"'),
        (["stats", "m", "symbols", "--among", "PRP$"], "only to the table of pairs"),
    ],
)
def test_bad_input_gets_one_line(command, table, arguments, message):
    result = command(*arguments)
    assert (result.status, result.out, result.err.count("\n")) == (1, "", 1)
    assert message in result.err


def test_scoring_loads_no_query_code_and_queries_load_no_torch(table):
    script = """
import sys, bornlm, bornlm.cli
model = bornlm.load("m")
model.logprob(["PRP$"])
assert not {"bornlm.acceptors", "bornlm.inference", "bornlm.queries"} & set(sys.modules)
model.best("PRP$+")
assert "torch" not in sys.modules
"""
    subprocess.run([sys.executable, "-c", script], check=True)


def test_without_a_count_unique_samples_are_all_the_matches_that_are_left(command):
    Literal().model(False).save("model")
    Path("known").write_text("aa\nba\n")
    result = command("sample", "model", "--pattern", "[ab]{2}", "--unique", "--exclude", "known")
    assert (result.status, sorted(result.out.split())) == (0, ["ab", "bb"])
