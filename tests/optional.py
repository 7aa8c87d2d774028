"""Skipping the tests of a library that does not install on every Python."""

from importlib.util import find_spec

import pytest


def needs(module):
    return pytest.mark.skipif(find_spec(module) is None, reason=f"{module} is not installed")
