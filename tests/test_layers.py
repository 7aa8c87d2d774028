import ast
from pathlib import Path

import pytest

PACKAGE = Path(__file__).parents[1] / "src/bornlm"

# Each imports only from those before it.
LAYERS = [
    *("errors", "arrays", "notes", "interrupts", "replacing", "free_memory", "extras", "spreadsheets"),
    *("compute", "phonetics", "text", "storage", "fitting", "instrument", "appendix"),
    *("acceptors", "inference", "queries"),
    *("model", "stimuli", "training", "nn", "rewrite", "speech"),
    *("model_kinds", "circuits", "views", "__init__", "cli", "__main__"),
]


def imported_layers(path):
    for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
        if isinstance(node, ast.Import | ast.ImportFrom):
            assert not getattr(node, "level", 0), "imports are absolute"
            prefix = f"{node.module}." if isinstance(node, ast.ImportFrom) else ""
            for alias in node.names:
                package, layer, *_ = f"{prefix}{alias.name}.".split(".")
                if package == "bornlm":
                    yield layer if layer in LAYERS else "__init__"


@pytest.mark.parametrize(
    "part", sorted(path.stem for path in PACKAGE.iterdir() if path.stem not in ("py", "__pycache__"))
)
def test_imports_point_one_way(part):
    for path in [*PACKAGE.glob(f"{part}.py"), *PACKAGE.glob(f"{part}/**/*.py")]:
        assert not set(imported_layers(path)) - set(LAYERS[: LAYERS.index(part) + 1]), path
