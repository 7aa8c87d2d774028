import doctest
import runpy
from pathlib import Path

ROOT = Path(__file__).parents[2]


def test_the_tutorial_runs_on_the_demo_model(monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    runpy.run_path(str(ROOT / "examples/new_words.py"))
    flags = doctest.ELLIPSIS | doctest.NORMALIZE_WHITESPACE
    result = doctest.testfile(str(ROOT / "docs/tutorial.md"), module_relative=False, optionflags=flags)
    assert result.attempted > 10
    assert not result.failed
