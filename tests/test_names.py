"""A class's name has one meaning, and only the command line speaks of flags."""

import ast
import re
from collections import defaultdict
from pathlib import Path

PACKAGE = Path(__file__).parents[1] / "src/bornlm"
MODULES = {path.relative_to(PACKAGE): ast.parse(path.read_bytes()) for path in sorted(PACKAGE.rglob("*.py"))}

# A long flag, the start of one that is put together, or one of the commands' short ones.
FLAG = re.compile(r"(?<![\w-])--(?:[a-z][a-z-]*|$)|(?<!\S)-[knoq](?!\w)")
# A whole command to run, in backticks or for pip, keeps its own flags.
COMMAND = re.compile(r"`[a-z][\w.-]* [^`]*`|pip install .*")


def nodes(kind):
    return ((path, node) for path, tree in MODULES.items() for node in ast.walk(tree) if isinstance(node, kind))


def test_no_two_classes_share_a_name():
    homes = defaultdict(list)
    for path, definition in nodes(ast.ClassDef):
        homes[definition.name.lstrip("_")].append(str(path))
    assert {name: paths for name, paths in homes.items() if len(paths) > 1} == {}


def test_the_library_names_arguments_and_never_flags():
    found = [
        f"{path}:{text.lineno}: {flag}"
        for path, text in nodes(ast.Constant)
        if path.parts[0] != "cli" and isinstance(text.value, str)
        for flag in FLAG.findall(COMMAND.sub("", text.value))
    ]
    assert found == []
