"""Commands in processes of their own: signals, and standard streams that are closed, full or terminals."""

import ast
import os
import pty
import re
import subprocess
import sys
from pathlib import Path

import pytest
from oracles import toy_words

import bornlm
from bornlm import rewrite

WORDS = toy_words(400)
BORNLM = [sys.executable, "-m", "bornlm"]
TRAIN = ["train", "words", "--unit", "char", "--memory", "2", "--epochs", "1", "-o", "model"]
FULL = Path("/dev/full")
needs_full_device = pytest.mark.skipif(not FULL.exists(), reason="there is no /dev/full")


@pytest.fixture(autouse=True)
def folder(command, monkeypatch):
    monkeypatch.setenv("PYTHONPATH", str(Path(bornlm.__file__).parents[1]), prepend=os.pathsep)
    monkeypatch.delenv("PYTHONDEVMODE", raising=False)
    Path("words").write_text("\n".join(WORDS))
    Path("pairs").write_text("".join(f"{source}\t{target}\n" for source, target in rewrite.generate("simple")))


def run_with(setup, *arguments, **streams):
    """Runs a command after a piece of Python that changes what it will meet."""
    program = f"""
import os, signal, time, bornlm, bornlm.cli
signal.signal(signal.SIGINT, signal.default_int_handler)
signal.signal(signal.SIGHUP, signal.SIG_DFL)
{setup}
bornlm.cli.main()"""
    streams = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, **streams}
    return subprocess.run([sys.executable, "-c", program, *arguments], text=True, timeout=200, **streams)


def signal_after_step(number, name):
    """The signal comes again while the model is saved, as it does from `timeout` or torchrun."""
    return f"""
from itertools import count
from bornlm.cli import stopping
from bornlm.fitting import checkpoint, progress
checkpoint.SHORTEST_WAIT = checkpoint.LONGEST_WAIT = 0
stopping.ECHO, steps = 1000, count(1)
def advance(*_):
    if next(steps) == {number}:
        os.fsync = lambda _: signal.raise_signal(signal.{name})
        signal.raise_signal(signal.{name})
progress.Progress.advance = advance"""


@pytest.mark.parametrize(
    ("name", "arguments"),
    [
        ("SIGTERM", TRAIN),
        ("SIGHUP", TRAIN),
        ("SIGTERM", ["rewrite", "train", "pairs", "--routes", "4", "--epochs", "1", "-o", "model"]),
    ],
)
def test_a_signal_saves_the_model_and_the_run_can_go_on(command, name, arguments):
    command(*arguments[:-1], "unbroken")
    result = run_with(signal_after_step(10, name), *arguments)
    assert result.returncode == 130
    assert result.stderr.endswith("Saved model. To go on, repeat the command with --resume.\n")
    assert (rewrite if arguments[0] == "rewrite" else bornlm).load("model").training["interrupted"]
    assert "Resuming after epoch 0 and 9 steps" in command(*arguments, "--resume").err
    assert Path("model").read_bytes() == Path("unbroken").read_bytes()


def test_nohup_is_respected():
    setup = "signal.signal(signal.SIGHUP, signal.SIG_IGN)" + signal_after_step(10, "SIGHUP")
    assert run_with(setup, *TRAIN).returncode == 0


ENDLESS_KERNEL = """
import numba, threading
@numba.njit("void(int64)", nogil=True)
def spin(n):
    while n:
        pass
def load(_):
    threading.Timer(0.2, os.kill, [os.getpid(), signal.SIGINT]).start()
    spin(1)"""
COMPILER_CALLBACK = """
import numba
from numba.core.codegen import JITCodeLibrary
compiled = JITCodeLibrary._object_compiled_hook
JITCodeLibrary._object_compiled_hook = lambda *given: (signal.raise_signal(signal.SIGINT), compiled(*given))
def load(_):
    numba.njit(lambda: 1)()
    time.sleep(20)"""
DESTRUCTOR = """
from bornlm.interrupts import work_to_save
class Swallows:
    def __del__(self):
        signal.raise_signal(signal.SIGTERM)
def load(_):
    work_to_save.set()
    Swallows()
    while True:
        time.sleep(0.01)"""


@pytest.mark.parametrize("setup", [ENDLESS_KERNEL, COMPILER_CALLBACK, DESTRUCTOR], ids=["kernel", "LLVM", "__del__"])
def test_a_signal_is_never_lost(setup):
    result = run_with(f"{setup}\nbornlm.load = load", "sample", "model")
    assert (result.returncode, result.stderr) == (130, "")


def test_kernels_return_only_numbers():
    """numba makes a named tuple or an array by calling Python, and crashes if Ctrl-C is raised in that call."""
    for path in Path(bornlm.__file__).parent.rglob("*.py"):
        for node in ast.walk(ast.parse(path.read_bytes())):
            if isinstance(node, ast.FunctionDef) and "kernel" in map(ast.unparse, node.decorator_list):
                returned = set(re.findall(r"\w+", re.sub(r"np\.(u?int|float)\d+", "int", ast.unparse(node.returns))))
                assert returned <= {"None", "tuple", "int", "float", "bool"}, f"{path.name}: {node.name}"


def test_ctrl_c_during_sampling_does_not_crash_python():
    program = """
import signal, bornlm
model = bornlm.train(open("words").read().split(), unit="char", memory=2, epochs=1)
model.sample(1)
signal.signal(signal.SIGALRM, signal.default_int_handler)
for _ in range(10):
    try:
        signal.setitimer(signal.ITIMER_REAL, 0.02)
        model.sample(10**8)
    except KeyboardInterrupt:
        pass"""
    assert subprocess.run([sys.executable, "-c", program], timeout=200).returncode == 0


@pytest.mark.parametrize("how", ["no reader", "closed", pytest.param("full", marks=needs_full_device)])
def test_training_succeeds_without_standard_error(how):
    reader, writer = os.pipe()
    os.close(reader)
    redirection = {"no reader": "", "closed": "2>&-", "full": f"2>{FULL}"}[how]
    finished = subprocess.run(["sh", "-c", f'"$@" {redirection}', "sh", *BORNLM, *TRAIN], stderr=writer)
    os.close(writer)
    assert finished.returncode == 0
    assert not bornlm.load("model").training["interrupted"]


@needs_full_device
@pytest.mark.parametrize("arguments", [["--version"], ["rewrite", "generate", "conjugated"]])
def test_a_full_disk_under_the_results_is_one_line(arguments):
    with FULL.open("w") as full:
        result = run_with("", *arguments, stdout=full)
    assert result.returncode == 1
    assert result.stderr == "bornlm: error: cannot write the results: No space left on device\n"


@pytest.mark.parametrize(
    ("error", "message"),
    [("MemoryError", "out of memory"), ("RuntimeError('two\\nlines')", "unexpected RuntimeError (two lines)")],
)
def test_no_failure_shows_a_traceback(error, message):
    result = run_with(f"def load(_): raise {error}\nbornlm.load = load", "sample", "model")
    assert (result.returncode, result.stderr.count("\n")) == (1, 1)
    assert message in result.stderr


@pytest.mark.parametrize(
    "arguments",
    [
        ["sample", "model", "--seed", "1"],
        ["score", "model", "controls", "--per-token"],
        ["stats", "model", "symbols"],
        ["score", "model", "no\x1b[2J\x9bfile"],
    ],
    ids=lambda arguments: arguments[0],
)
def test_control_characters_are_escaped_on_a_terminal_only(command, arguments):
    Path("controls").write_text("a \x1b[2J\x9b b\n", encoding="utf-8")
    bornlm.train([["a", "\x1b[2J\x9b", "b"]] * 20, memory=2).save("model")
    screen, terminal = pty.openpty()
    run_with("", *arguments, stdout=terminal, stderr=terminal)
    shown = os.read(screen, 10_000).decode()
    os.close(screen), os.close(terminal)
    assert r"\x1b[2J\x9b" in shown
    assert not {"\x1b", "\x9b"} & set(shown)
    piped = command(*arguments)
    assert piped.status or "\x1b[2J\x9b" in piped.out
