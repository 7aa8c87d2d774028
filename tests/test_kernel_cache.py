"""The cache of compiled kernels, tried on a copy of `compute/` with one small kernel of its own."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

PACKAGE = Path(__file__).parents[1] / "src/bornlm"
KERNEL = """
from bornlm.compute.jit import kernel
from bornlm.constants import ANSWER

@kernel
def answer():
    return ANSWER
"""
# It reads past a view, but within that view's array, so it is safe to run unchecked too.
PAST_THE_END = """
import numpy as np
from bornlm.compute.algebra import dot
from bornlm.compute.jit import kernel

@kernel
def product(first, second):
    return dot(first, second)

def answer():
    try:
        return int(product(np.eye(1, 4), np.eye(1, 4)[:, :3]))
    except IndexError:
        return -1

answer.compiled = product.compiled
"""


@pytest.fixture
def package(tmp_path):
    root = tmp_path / "bornlm"
    shutil.copytree(PACKAGE / "compute", root / "compute", ignore=shutil.ignore_patterns("__pycache__"))
    (root / "__init__.py").touch()
    (root / "constants.py").write_text("ANSWER = 1\n")
    (root / "example.py").write_text(KERNEL)
    return root


def run(package, before="", **environment):
    """The kernel's answer in a new process, and whether it came from the cache."""
    code = f"{before}\nfrom bornlm.example import answer\nprint(answer(), len(answer.compiled.stats.cache_hits))"
    inherited = {name: value for name, value in os.environ.items() if name != "NUMBA_CACHE_DIR"}
    environment = {**inherited, "PYTHONPATH": str(package.parent), "PYTHONDONTWRITEBYTECODE": "1", **environment}
    printed = subprocess.run([sys.executable, "-c", code], env=environment, capture_output=True, text=True)
    assert printed.returncode == 0, printed.stderr
    answer, hits = map(int, printed.stdout.split())
    return answer, bool(hits)


@pytest.mark.parametrize("place", ["beside the code", "in the user's cache"])
def test_a_second_process_hits_the_cache_and_an_edited_constant_misses_it(package, place):
    environment = {"XDG_CACHE_HOME": str(package.parent / "cache"), "HOME": str(package.parent)}
    if place == "in the user's cache":
        (package / "__pycache__").touch()  # not a folder, so as unwritable as a read-only install
    assert run(package, **environment) == (1, False)
    assert run(package, **environment) == (1, True)
    (package / "constants.py").write_text("ANSWER = 2\n")
    assert run(package, **environment) == (2, False)
    assert len(list(package.parent.rglob("*.nbi"))) == 1, "the old kernel's files are removed"


@pytest.mark.parametrize("suffix", ["nbi", "nbc"])
def test_an_emptied_cache_file_is_compiled_again(package, suffix):
    run(package)
    (path,) = package.rglob(f"*.{suffix}")
    path.write_bytes(b"")
    assert run(package) == (1, False)
    assert run(package) == (1, True)


def test_a_cache_that_cannot_be_written_does_no_harm(package):
    pytest.importorskip("resource")
    full_disk = "import resource; resource.setrlimit(resource.RLIMIT_FSIZE, (2000, 2000))"
    assert run(package, full_disk) == (1, False)
    assert run(package) == (1, False)
    assert run(package) == (1, True)


def test_an_untested_numba_takes_the_public_path(package):
    newer = "import numba; numba.__version__ = '0.99.0'; from bornlm.compute import jit; assert not jit._TESTED"
    assert run(package, newer) == (1, False)
    assert run(package, newer) == (1, True)


def test_bounds_checks_reach_helpers_and_have_a_cache_of_their_own(package):
    (package / "example.py").write_text(PAST_THE_END)
    assert run(package, NUMBA_BOUNDSCHECK="0") == (1, False)
    assert run(package, NUMBA_BOUNDSCHECK="1") == (-1, False)
    assert run(package, NUMBA_BOUNDSCHECK="1") == (-1, True)
