"""What the benchmarks share: the corpora, timing and tables."""

import argparse
import subprocess
import sys
import time
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple, TypeVar

from bornlm.text import Unit, read_lines

Result = TypeVar("Result")

UNITS: dict[str, Unit] = {"english-phones": "token", "english-tags": "token", "names": "char", "shakespeare": "char"}


@dataclass(frozen=True)
class Data:
    name: str
    unit: Unit
    train: list[str]
    dev: list[str]
    test: list[str]

    def split(self, line: str) -> list[str]:
        return line.split() if self.unit == "token" else list(line)

    def tokens(self, lines: Iterable[str]) -> int:
        return sum(len(self.split(line)) + 1 for line in lines)


def read_data(folder: Path, name: str, unit: Unit | None = None) -> Data:
    parts = (read_lines(folder / name / f"{part}.txt") for part in ("train", "dev", "test"))
    return Data(name, unit or UNITS[name], *([line for line in lines if line.strip()] for lines in parts))


def parser(description: str | None) -> argparse.ArgumentParser:
    arguments = argparse.ArgumentParser(description=description)
    arguments.add_argument("data", type=Path, help="a folder of corpora, each with train.txt, dev.txt and test.txt")
    return arguments


def timed(job: Callable[[], Result], repeats: int = 1) -> tuple[Result, float]:
    """The job's result, and the seconds that its quickest run took."""
    seconds = []
    for _ in range(repeats):
        began = time.perf_counter()
        result = job()
        seconds.append(time.perf_counter() - began)
    return result, min(seconds)


# A child's peak memory starts at its parent's, so a small process starts each one that is measured.
_LAUNCHER = """
import resource, subprocess, sys, time
began = time.perf_counter()
status = subprocess.call(sys.argv[1:], stdout=subprocess.DEVNULL)
used = resource.getrusage(resource.RUSAGE_CHILDREN)
print(time.perf_counter() - began, used.ru_utime + used.ru_stime, used.ru_maxrss / 1000)
sys.exit(status)
"""


class Run(NamedTuple):
    seconds: float
    cpu_seconds: float
    peak_megabytes: float
    errors: str


def run_program(*arguments: object) -> Run:
    """Needs Linux."""
    result = subprocess.run([sys.executable, "-c", _LAUNCHER, *map(str, arguments)], capture_output=True, text=True)
    if result.returncode:
        sys.exit(result.stderr)
    return Run(*map(float, result.stdout.split()), result.stderr)


def run_bornlm(*arguments: object) -> Run:
    return run_program(sys.executable, "-m", "bornlm", *arguments)


def run_python(*arguments: object, repeats: int = 1) -> tuple[float, float, str]:
    """Seconds, peak megabytes and standard error of a Python process's quickest run."""
    run = min(run_program(sys.executable, *arguments) for _ in range(repeats))
    return run.seconds, run.peak_megabytes, run.errors


def print_table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    print("\n| " + " | ".join(header) + " |\n" + "|---" * len(header) + "|")
    for row in rows:
        print("| " + " | ".join(map(str, row)) + " |", flush=True)
