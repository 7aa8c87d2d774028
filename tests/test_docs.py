"""Runs each page's examples, and checks the outputs that it shows. docs/maintaining.md gives the convention."""

import ast
import doctest
import io
import os
import re
import shutil
import subprocess
import sys
from collections import Counter
from contextlib import redirect_stdout
from importlib.util import find_spec
from pathlib import Path

import numpy as np
import pytest
from oracles import toy_words

import bornlm

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
EXAMPLE = re.compile(r"^```(sh|python)\n(.*?)^```(?:\s*^```text\n(.*?)^```)?", re.MULTILINE | re.DOTALL)
# What marks an example that needs a library which does not install on every Python.
OPTIONAL = {"flashlight": "flashlight", "torch": "torch", "qiskit": r"(bornlm |\.)circuit"}
NAMES = ["emma", "olivia", "noah", "liam", "sophia", "jacob", "fred", "quinn", "zoe", "max", "wendy", "greg"]


def ipa(word):
    return word.replace("s", "t͡ʃ").replace("o", "ɑ̃")


def arpa(lines):
    counts = Counter(symbol for line in lines for symbol in [*line.split(), "</s>"]) + Counter(["<unk>"])
    unigrams = [f"{np.log10(n / counts.total()):.6f}\t{symbol}\t0" for symbol, n in counts.items()]
    header = ["\\data\\", f"ngram 1={len(counts) + 1}", "ngram 2=1", "", "\\1-grams:", "-99\t<s>\t0"]
    return [*header, *unigrams, "", "\\2-grams:", f"{unigrams[0].split()[0]}\t<s> {next(iter(counts))}", "", "\\end\\"]


def value_in_comment(statement, code):
    """In a list, the literal that an expression's comment gives before any semicolon. Other comments give []."""
    comment = code.encode().splitlines()[statement.end_lineno - 1][statement.end_col_offset :].decode()
    try:
        return [ast.literal_eval(comment.strip(" #").partition("; ")[0])] if isinstance(statement, ast.Expr) else []
    except (SyntaxError, ValueError):
        return []


def run_python(code, names):
    with redirect_stdout(io.StringIO()) as printed:
        for statement in ast.parse(code).body:
            if shown := value_in_comment(statement, code):
                expected = pytest.approx(shown[0], rel=0.01) if isinstance(shown[0], float) else shown[0]
                assert eval(ast.unparse(statement), names) == expected, ast.unparse(statement)
            else:
                exec(ast.unparse(statement), names)
    return printed.getvalue()


def run_shell(code):
    result = subprocess.run(["bash", "-e", "-o", "pipefail", "-c", code], capture_output=True, encoding="utf-8")
    assert result.returncode == 0, code + result.stderr
    return result.stdout


def check_example(language, code, shown, names):
    printed = run_python(code, names) if language == "python" else run_shell(code)
    flags = doctest.ELLIPSIS | doctest.NORMALIZE_WHITESPACE
    assert not shown or doctest.OutputChecker().check_output(shown, printed, flags), f"{code}printed\n{printed}"


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    folder, words = tmp_path_factory.mktemp("docs"), toy_words(200) + NAMES * 5
    phones = [" ".join(word) for word in words]
    hypotheses = [(f"u{i // 3}", i % 3, text) for i, text in enumerate(phones[:12])]
    texts = {
        "names.txt": words,
        "test.txt": words[-20:],
        "lexicon.csv": ["lemma,ipa,frequency", *(f"{word[:4]},{' '.join(word)},{len(word)}" for word in words)],
        "ipa.csv": ["word,ipa", *(f"{word},{ipa(word)}" for word in words)],
        "ratings.csv": ["item,rating", *(f"{ipa(word)},{n % 7}" for n, word in enumerate(toy_words(20, seed=1)))],
        "targets.csv": ["word,ipa", *(f"{word},{ipa(word)}" for word in words[:3])],
        "lexicon.tsv": [f"{word}\t{' '.join(word.upper())}" for word in words],
        "sentences.txt": ["tap a pat", "pat a tap", "a papa"] * 5,
        "phones-dev.txt": phones[:20],
        "phones-test.txt": phones[20:40],
        "phones.arpa": arpa(phones),
        "tokens.txt": ["<pad>", "|", *"pata"[:3]],
        "vocab.json": ['{"<pad>": 0, "|": 1, "P": 2, "A": 3, "T": 4}'],
        "decoded.tsv": ["utt\ttotal\tlm\ttext", *(f"{key}\t{n}\t1\t{text}" for key, n, text in hypotheses)],
        "nbest/text": [f"{key}-{n + 1} {text}" for key, n, text in hypotheses],
        **{f"nbest/{name}_cost": [f"{key}-{n + 1} {n}" for key, n, _ in hypotheses] for name in ("ac", "lm")},
    }
    for part in ("dev", "test"):
        texts[f"{part}.tsv"] = ["id\tcost\ttext", *("\t".join(map(str, row)) for row in hypotheses)]
        texts[f"{part}.ref"] = [f"{key} {text}" for key, n, text in hypotheses if n == 1]
    chains = {key: ["!NULL", *text.split()] for key, _, text in hypotheses}
    texts["words.txt"] = ["<eps> 0", "a 1", "p 2"]
    texts["lat.txt"] = [line for key in chains for line in (key, "0 1 1 1,2,3_4", "0 1 2 2,1,5_6", "1", "")]
    for key, chain in chains.items():
        nodes = [f"I={i} t={i / 10} W={word}" for i, word in enumerate(chain)]
        links = [f"J={i} S={i} E={i + 1} a=-9" for i in range(len(chain) - 1)]
        texts[f"lattices/{key}.slf"] = [f"N={len(nodes)} L={len(links)}", *nodes, *links]
    (folder / "lattices").mkdir()
    (folder / "nbest").mkdir()
    for name, lines in texts.items():
        (folder / name).write_text("\n".join(lines) + "\n", encoding="utf-8")
    emissions = np.log(np.random.default_rng(0).dirichlet(np.ones(5), (4, 8)))
    np.save(folder / "emissions.npy", emissions[0])
    for part in ("dev", "test"):
        np.savez(folder / f"{part}.npz", **{f"u{i}": array for i, array in enumerate(emissions)})
    bornlm.train(["tap a pat", "pat a tap", "a papa"] * 5, memory=4).save(folder / "words.bornlm")
    for name, lines, unit in (("names", words, "char"), ("phones", phones, "token"), ("sentences", phones, "char")):
        bornlm.train(lines, unit=unit, memory=4).save(folder / f"{name}.bornlm")
    return folder


@pytest.mark.filterwarnings("ignore::ResourceWarning", "ignore::pytest.PytestUnraisableExceptionWarning")
@pytest.mark.parametrize(
    "page", [page for page in PAGES if EXAMPLE.search(page.read_text("utf-8"))], ids=lambda page: page.name
)
def test_the_examples_run_as_shown(page, files, tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(files, tmp_path / "work"))
    monkeypatch.setenv("PATH", f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}")
    names, lacking = {}, set()
    for language, code, shown in EXAMPLE.findall(page.read_text("utf-8")):
        if absent := {module for module, mark in OPTIONAL.items() if re.search(mark, code) and not find_spec(module)}:
            lacking |= absent
        else:
            check_example(language, code, shown, names)
    if lacking:
        pytest.skip(f"all examples ran but those that need {' or '.join(sorted(lacking))}")


@pytest.mark.parametrize(
    ("page", "right", "wrong"),
    [
        ("```sh\necho one 2.5 three\n```\n\n```text\none  ... {}\n```", "three", "four"),
        ("```python\nfor n in (1, 2):\n    print(n)\n```\n```text\n1\n{}\n```", "2", "3"),
        ("```python\nx = 2  # 5\nx / 3  # {}; then words\nx  # only words\n```", "0.667", "0.7"),
        ("```python\n'ɹ # a'.split()  # {}\n```", '["ɹ", "#", "a"]', '["ɹ", "a"]'),
    ],
)
def test_a_wrong_output_is_noticed(page, right, wrong):
    check_example(*EXAMPLE.search(page.format(right)).groups(), {})
    with pytest.raises(AssertionError):
        check_example(*EXAMPLE.search(page.format(wrong)).groups(), {})


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for target, anchor in re.findall(r"\]\((?!http)([\w./-]*)#?([\w-]*)\)", page.read_text("utf-8")):
        headings = re.findall(r"^#+ (.*)", (page.parent / target if target else page).read_text("utf-8"), re.MULTILINE)
        assert not anchor or anchor in [re.sub(r"[^\w -]", "", text).lower().replace(" ", "-") for text in headings]
