import gzip
import json
import pickle
import sys
from collections import Counter

import numpy as np
import pytest
from arpa_oracles import TINY, TINY_LINES, TINY_LOGPROBS, RandomArpa, kenlm_logprobs, token_logprobs
from optional import needs

import bornlm
from bornlm import BornlmError, BornlmWarning, storage
from bornlm.instrument import proposals
from bornlm.instrument.arpa import source
from bornlm.instrument.contexts import ContextAutomaton

CMU_PREAMBLE = """This is a 2-gram language model, in the ARPA format.
Beginning of data mark: \\data\\
ngram 1=nr            # number of 1-grams

\\1-grams:
p_1     wd_1 bo_wt_1
end of data mark: \\end\\

"""


@pytest.mark.parametrize("seed", range(24))
def test_scores_are_those_of_backing_off(saved, seed):
    arpa = RandomArpa(seed, closed=False)
    model = bornlm.load(saved(arpa.text()))
    assert token_logprobs(model, arpa.lines) == pytest.approx(arpa.token_logprobs(), abs=1e-5)
    automaton = model.instrument.automaton
    assert (ContextAutomaton.checked(*automaton[:-1]).shorter == automaton.shorter).all()


@needs("kenlm")
@pytest.mark.parametrize("seed", range(24))
def test_scores_are_kenlms(saved, seed):
    arpa = RandomArpa(seed)
    path = saved(arpa.text())
    assert token_logprobs(bornlm.load(path), arpa.lines) == pytest.approx(kenlm_logprobs(path, arpa.lines), abs=1e-4)


@pytest.mark.parametrize("seed", range(6))
def test_a_loaded_file_is_saved_compactly_and_exactly(saved, tmp_path, seed):
    arpa = RandomArpa(seed, closed=False)
    model = bornlm.load(saved(arpa.text()))
    model.save(tmp_path / "model")
    assert "histories" in storage.read_any(tmp_path / "model").arrays
    for copy in (bornlm.load(tmp_path / "model"), pickle.loads(pickle.dumps(model))):
        assert (copy.logprob(arpa.lines) == model.logprob(arpa.lines)).all()


def test_many_blocks_and_more_lines_than_declared(saved, monkeypatch):
    monkeypatch.setattr(source, "BLOCK_BYTES", 3000)
    words = [f"word-number-{n}" for n in range(80)]
    pairs = [f"{first} {second}" for first in words for second in words]
    text = "\\data\\\nngram 1=82\nngram 2=1\n\\1-grams:\n-1 </s>\n-99 <s>\n" + "".join(f"-2 {w}\n" for w in words)
    text += "\\2-grams:\n" + "".join(f"{-n / 1000} {pair}\n" for n, pair in enumerate(pairs))
    with pytest.warns(BornlmWarning, match="declares 1 2-grams and has 6,400"):
        model = bornlm.load(saved(text + "\\end\\"))
    assert model.logprob(pairs) == pytest.approx(np.log(10) * (-3 - np.arange(6400) / 1000))
    with pytest.raises(BornlmError, match='line 6488: "word-number-80" is not among the unigrams'):
        bornlm.load(saved(text + "-1 word-number-8 word-number-80\n\\end\\"))


@pytest.mark.parametrize(
    "content",
    [
        TINY.replace("ngram 1=4", "ngram 1=5"),
        TINY.replace("ngram 2=2", "ngram 2=1"),
        TINY.replace("ngram 2=2", "ngram  2=     2\nngram 3=0"),
        TINY.replace("\n", "\r\n").encode("utf-8-sig"),
        TINY.replace("\t", "  ").replace("\n\n", "\n").strip(),
        TINY.replace("\n", " \n\n "),
        CMU_PREAMBLE + TINY + "\n# the end\n",
        gzip.compress(TINY.encode()),
        TINY.replace("-0.30103", "-3.0103E-01").replace("-0.4771213\tb", "-.4771213\tb\t+0.").replace("-99", "-Inf"),
        TINY.replace("a b\n", "a b\t-2\n-1\t<s> <s>\n-1\t</s> <s>\n-1\t</s> a\n-3\ta b\n").replace(
            "</s>\n", "</s>\t-9\n"
        ),
    ],
    ids=["more", "fewer", "irstlm", "windows", "spaces", "padded", "cmu", "gzip", "numbers", "lines never reached"],
)
def test_files_as_other_tools_write_them(saved, content):
    assert bornlm.load(saved(content, "any name")).logprob(TINY_LINES) == pytest.approx(TINY_LOGPROBS)


@pytest.mark.parametrize("word", ["<unk>", "<UNK>"])
def test_the_unknown_word_is_set_aside_unless_longer_ngrams_have_it(saved, word):
    text = TINY.replace("-99\t<s>", f"-2\t{word}\n-99\t<s>")
    model = bornlm.load(saved(text))
    assert (model.vocabulary.symbols, model.vocabulary.saw_unknown) == (("a", "b"), False)
    assert model.logprob(["z", "<UNK>"]) == pytest.approx([np.log(0.01 / 2 / 3)] * 2)
    model = bornlm.load(saved(text.replace("a b\n", f"a b\n-1\t{word} </s>\n")))
    assert model.vocabulary.saw_unknown and model.instrument.unknown_operators is None
    assert model.logprob(["z"]) == pytest.approx([np.log(0.01 / 2 * 0.1)])


def test_words_are_read_in_nfc(saved):
    text = TINY.replace("\tb", "\te\u0301").replace(" b", " e\u0301")
    assert bornlm.load(saved(text)).logprob(["a \xe9", "e\u0301"]) == pytest.approx(TINY_LOGPROBS[:2])
    both = bornlm.load(saved(text.replace("-99\t<s>", "-2\t\xe9\n-99\t<s>")))
    assert both.logprob(["\xe9"]) == pytest.approx([np.log(0.01 / 2 / 3)])


@pytest.mark.parametrize(("word", "options"), [("|", {"unit": "char"}), ("<space>", {"unit": "char"}), ("SP", {})])
def test_a_file_of_characters_reads_plain_text(saved, word, options):
    path = saved(TINY.replace("\tb", f"\t{word}").replace(" b", f" {word}").replace("-99", "-3\t<sil>\n-99"))
    model = bornlm.load(path, **options or {"space": word})
    assert model.vocabulary.symbols == (" ", "a")
    assert model.logprob(["a a", "aa"]) == pytest.approx([np.log(2 / 3 * 2 / 3 / 3 / 6), TINY_LOGPROBS[2]])
    assert bornlm.load(path).logprob([f"a {word}"]) == pytest.approx(TINY_LOGPROBS[:1])


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("iARPA\n\n" + TINY, "compile-lm"),
        (gzip.compress(b"qARPA 2 256 256\n\n" + TINY.encode()), "compile-lm"),
        (b"blmt 2 4 2\n\0\0", "compile-lm"),
        (b"mmap lm \0\0", "KenLM binary, which can only be mixed in, as an unpacked --ngram file"),
        (TINY.encode("utf-16"), "UTF-16"),
        (TINY.replace("\tb", "\t\xe9").encode("latin-1"), "line 8: .* is not UTF-8"),
        (TINY[7:], "not an ARPA file, which has"),
        (TINY[:-8], "cut short"),
        (TINY[:-11], "cut short"),
        (TINY[: TINY.index("\\2")] + "\\end\\\n", "line 11: the file is cut short"),
        (gzip.compress(TINY.encode())[:-5], "not a complete gzip file"),
        (TINY + TINY, "line 15: a second model"),
        (TINY.replace("ngram 2=2", "ngram two"), "line 3: expected a count"),
        (TINY.replace("\\2-", "\\3-"), "line 11: expected .2-grams:"),
        (TINY.replace("a b", "a c"), 'line 13: "c" is not among the unigrams'),
        (TINY.replace("a b", "a"), "line 13: expected a log-probability, 2 words and"),
        (TINY.replace("a b", "a b 0 0"), "line 13: expected a log-probability, 2 words and"),
        (TINY.replace("-0.1760913", "-0,176"), 'line 12: expected a number such as -1.25, not "-0,176"'),
        (TINY.replace("-0.30103", "nan"), 'line 6: expected a number such as -1.25, not "nan"'),
        (TINY.replace("-0.30103", "inf"), "line 6: expected a number"),
        (TINY.replace("-0.1760913", "0.67"), 'line 12: the log-probability "0.67" is above 0'),
        (TINY.replace("</s>", "c"), "no unigram for </s>"),
    ],
    ids=lambda value: value if isinstance(value, str) and "\n" not in value else "",
)
def test_a_bad_file_gets_one_line(command, saved, content, message):
    path = saved(content)
    with pytest.raises(BornlmError, match=message.replace("--ngram", "`ngram`")):
        bornlm.load(path)
    saved(TINY, "good")
    for arguments in ([path], ["good", "--ngram", path, "--mix", 0.5]) if "KenLM" not in message else ([path],):
        result = command("score", *arguments, "-", stdin="a b\n")
        assert (result.status, result.out, result.err.count("\n")) == (1, "", 1)
        assert path.name in result.err


def test_commands_take_an_arpa_file_with_no_kenlm(command, saved, monkeypatch):
    monkeypatch.setitem(sys.modules, "kenlm", None)
    saved(TINY, "lm")
    saved("id\tcost\ttext\nu\t0\tb\nu\t1\ta b\n", "lists.tsv")
    text = "".join(f"{line}\n" for line in TINY_LINES)
    rows = command("score", "lm", "-", stdin=text).rows
    assert [float(row["logprob"]) for row in rows] == pytest.approx(TINY_LOGPROBS, abs=1e-5)
    summary = json.loads(command("eval", "lm", "-", "--unit", "char", "--json", stdin="ab\n").out)
    assert summary["logprob"] == pytest.approx(TINY_LOGPROBS[0])
    assert command("rescore", "lm", "lists.tsv", "--weight", 2).out == "u a b\n"
    samples = Counter(command("sample", "lm", "-n", 6000, "--seed", 0).out.splitlines())
    assert [samples[line] / 6000 for line in TINY_LINES] == pytest.approx(np.exp(TINY_LOGPROBS), abs=0.015)
    assert json.loads(command("inspect", "lm", "--json", "--no-spectrum").out)["shape"]["memory"] == 1


def test_queries_take_an_arpa_file(saved):
    model = bornlm.load(saved(TINY))
    assert model.probability("a .*") == pytest.approx(2 / 3, abs=1e-6)
    assert model.best(".+", 1)[0].logprob == pytest.approx(TINY_LOGPROBS[0], abs=1e-5)
    assert model.gaps("a .")[2] == pytest.approx({"a": 1 / 9, "b": 8 / 9}, abs=1e-5)


@pytest.mark.parametrize("most_to_scan", [0, 200])
@pytest.mark.parametrize("shift", [0, -9])
def test_samples_rescale_each_context_as_queries_do(saved, monkeypatch, most_to_scan, shift):
    """The start gives a, b and the end 1, 1/2 and 1/4, times 10 ** shift. Only the end follows a symbol."""
    monkeypatch.setattr(proposals, "MOST_TO_SCAN", most_to_scan)
    unigrams = f"-99 <s> {shift}\n0 a -99\n-0.30103 b -99\n-0.60206 </s>"
    text = f"\\data\\\nngram 1=4\nngram 2=2\n\\1-grams:\n{unigrams}\n\\2-grams:\n0 a </s>\n0 b </s>\n\\end\\\n"
    model = bornlm.load(saved(text))
    samples = Counter(model.sample(7000, seed=0))
    assert samples == pytest.approx({"a": 4000, "b": 2000, "": 1000}, abs=120)
    assert model.probability("b") == pytest.approx(2 / 7, abs=1e-5)


def test_commands_that_take_any_model_say_what_is_wrong_with_an_arpa_file(command, saved):
    saved("iARPA\n" + TINY, "lm")
    assert "compile-lm" in command("inspect", "lm").err


def test_the_operators_of_a_file_that_does_not_sum_to_one_make_a_model(saved):
    model = bornlm.load(saved(TINY.replace("-0.1760913", "-0.1")))
    again = bornlm.from_operators(*bornlm.operators_of(model, "paper"))
    assert again.logprob(["a b"])[0] == pytest.approx(model.pattern_logprob("a b"), abs=1e-5)
    with pytest.raises(BornlmError, match="must be a language model, not Mixture"):
        bornlm.operators_of(bornlm.mix(again, again, weight=0.5), "paper")
