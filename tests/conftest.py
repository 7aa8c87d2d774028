import csv
import io
import sys
import warnings
from typing import NamedTuple

import pytest
from hypothesis import settings

from bornlm.cli import main

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=40, database=None)
settings.load_profile("seeded")


class Result(NamedTuple):
    status: int
    out: str
    err: str

    @property
    def rows(self):
        return list(csv.DictReader(io.StringIO(self.out, newline=""), delimiter="\t"))


@pytest.fixture
def command(monkeypatch, capsys, tmp_path):
    """Runs `bornlm` in this process, in an empty folder."""

    def run(*arguments, stdin=""):
        monkeypatch.setattr(sys, "argv", ["bornlm", *map(str, arguments)])
        monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(stdin.encode())))
        with pytest.raises(SystemExit) as stop, warnings.catch_warnings():
            main()
        return Result(stop.value.code or 0, *capsys.readouterr())

    monkeypatch.chdir(tmp_path)
    return run
