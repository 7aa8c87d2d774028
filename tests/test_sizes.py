import os
import socket
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from oracles import toy_words

import bornlm
from bornlm.text import read_symbols


def test_a_large_model_remembers_strings_that_a_small_one_cannot():
    random = np.random.default_rng(0)
    lexicon = toy_words(600)
    train, test = ([" ".join(random.choice(lexicon, 4)) for _ in range(n)] for n in (1000, 200))
    small, large = (
        bornlm.train(train, test[:50], unit="char", size=size, memory=4, epochs=2) for size in ("small", "large")
    )
    assert large.perplexity(test[50:]) < 0.9 * small.perplexity(test[50:])
    assert sum(large.next_probabilities(test[0][:9]).values()) == pytest.approx(1, abs=1e-4)


def test_words_take_memory_by_the_pairs_seen(tmp_path):
    lines = [f"the w{i} is w{(7 * i) % 6000}" for i in range(6000)]
    bornlm.train(lines, lines[:50], epochs=1, batch_tokens=10_000).save(tmp_path / "model")
    model = bornlm.load(tmp_path / "model")
    assert (tmp_path / "model").stat().st_size < 6000**2 / 2  # under half a byte a pair
    assert sum(model.next_probabilities("the").values()) == pytest.approx(1, abs=1e-4)
    assert np.mean([line.startswith("the") for line in model.sample(100, seed=0)]) > 0.9


def test_a_minimum_count_and_a_fixed_vocabulary(command):
    Path("text").write_text("a b a\nb a c\na d b\n")
    Path("words").write_text("<eps> 0\na 1\nb 2\nz 3\n")
    command("train", "text", "--dev", "text", "--min-count", 2, "-o", "frequent")
    command("train", "text", "--vocabulary", "words", "-o", "fixed")
    frequent, fixed = bornlm.load("frequent"), bornlm.load("fixed")
    assert (frequent.vocabulary.symbols, fixed.vocabulary.symbols) == (("a", "b"), ("a", "b", "z"))
    assert frequent.vocabulary.saw_unknown
    assert fixed.next_probabilities("a")["<unk>"] > fixed.next_probabilities("a")["z"] > 0
    assert "would turn 100% of the corpus" in command("train", "text", "--min-count", 9, "-o", "none").err
    assert "text, line 1: expected one token" in command("train", "text", "--vocabulary", "text", "-o", "none").err


def test_two_processes_train_the_model_that_one_does(command):
    Path("words").write_text("\n".join([*toy_words(200), "".join(toy_words(100))]))
    arguments = [
        "train",
        "words",
        "--unit",
        "char",
        "--size",
        "large",
        "--memory",
        "3",
        "--epochs",
        "1",
        "--batch-tokens",
        "300",
    ]
    pytest.importorskip("torch")
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    torchrun = [
        sys.executable,
        "-m",
        "torch.distributed.run",
        "--nproc-per-node=2",
        "--master-addr=127.0.0.1",
        f"--master-port={port}",
    ]
    environment = {**os.environ, "GLOO_SOCKET_IFNAME": "lo0" if sys.platform == "darwin" else "lo"}
    result = subprocess.run(
        [*torchrun, "-m", "bornlm", *arguments, "-o", "two"],
        env=environment,
        capture_output=True,
        text=True,
        timeout=200,
    )
    assert result.stderr.count("Saved two.") == 1, result.stderr
    command(*arguments, "-o", "one")
    one, two = bornlm.load("one"), bornlm.load("two")
    assert two.training["distributed"]
    assert two.training["best_epoch"] == 1
    assert two.training["train_perplexities"] == pytest.approx(one.training["train_perplexities"], rel=1e-4)
    np.testing.assert_allclose(two.instrument.bank, one.instrument.bank, atol=5e-3)
    assert not Path("two.checkpoint").exists()


def test_a_character_table_keeps_its_space(tmp_path):
    (tmp_path / "table").write_text("<eps> 0\n  1\na 2\n0\t-3.5\n#0 4\n")
    assert read_symbols(tmp_path / "table", "char") == [" ", "a", "0"]
