"""What happens without the libraries that only some features need."""

import subprocess
import sys

WITHOUT_TORCH = """
import importlib, sys
sys.modules["torch"] = None
import bornlm
model = bornlm.load(sys.argv[1])
for call in (
    lambda: bornlm.train(["a b", "b a"], backend="torch"),
    lambda: bornlm.train(["a b", "b a"], device="cuda"),
    lambda: bornlm.train(["a b", "b a"], distributed=True),
    lambda: model.logprob(["ab"], device="cuda"),
    lambda: importlib.import_module("bornlm.nn"),
):
    try:
        call()
    except bornlm.BornlmError as error:
        print(error)
"""


def test_whatever_needs_torch_names_its_install_command(request):
    model = request.path.parent / "released/1-dense.safetensors"
    lines = subprocess.check_output([sys.executable, "-c", WITHOUT_TORCH, model], text=True).splitlines()
    assert ['pip install ".[torch]"' in line for line in lines] == [True] * 5
