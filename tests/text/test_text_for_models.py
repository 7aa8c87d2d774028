"""Text that is read for a model: unknown symbols, and word lists to exclude."""

from pathlib import Path

import pytest
from oracles import Literal

import bornlm
from bornlm.text import Vocabulary

INSTRUMENT = Literal(symbols=6).model().instrument


def model_of(symbols, unit):
    return bornlm.LanguageModel(Vocabulary(tuple(symbols), unit), INSTRUMENT)


@pytest.fixture
def run(command):
    model_of("aipt", "token").save("phones")
    model_of("aipt", "char").save("letters")

    def run(line, **files):
        for name, text in files.items():
            Path(name).write_bytes(text.encode())
        return command(*line.split())

    return run


@pytest.mark.parametrize(
    "line",
    [
        "score phones odd",
        "score phones odd --per-token",
        "eval phones odd",
        "sample phones --exclude odd",
        "train plain --dev odd --memory 1 --epochs 1 -q -o new",
        "rescore phones lists --weight 1",
    ],
)
def test_one_line_counts_and_names_unknown_symbols(run, line):
    odd, lists = "p a1 t u0\nt a1 p u0\n", "id\tcost\ttext\nu\t1\tp a1 t u0\nu\t2\tt a1 p u0\n"
    result = run(line, odd=odd, lists=lists, plain="p a t i\nt a p i\n")
    (report,) = [message for message in result.err.splitlines() if "unknown" in message]
    assert result.status == 0
    assert '4 of 8 symbols are unknown to the model ("a1", "u0")' in report


def test_a_plot_names_unknown_symbols(run):
    pytest.importorskip("matplotlib")
    assert '1 of 3 symbols is unknown to the model ("x")' in run("plot sequence letters pax -o plot.svg").err


def test_a_line_scores_the_same_in_any_batch(run):
    model, lines = model_of("aipt", "token"), ["Zed met Quux", "R2 saw a Wookiee"]
    assert model.logprob(lines * 20).tolist() == [model.logprob([line])[0] for line in lines] * 20
    alone = [run("score phones text", text=line).rows[0] for line in lines]
    assert run("score phones text", text="\n".join(lines * 20)).rows == alone * 20


def test_the_library_warns_of_another_spelling():
    with pytest.warns(bornlm.BornlmWarning, match="other letter case"):
        model_of("aipt", "char").logprob(["PATA", "TIPI"])


def test_a_model_with_an_accent_scores_its_own_samples():
    model = model_of("apt\u0303", "char")
    samples = model.sample(100, seed=0)
    assert any("a\u0303" in line for line in samples)
    assert model.evaluate(samples).oov == 0
    assert model.logprob(samples).tolist() == model.logprob(list(map(list, samples))).tolist()


@pytest.mark.parametrize(
    "words", [["pa", "pi"], ["Pa", "PI"], ["pa ", "\tpi\xa0"], ["\ufeffpa\r", "", "pi\r"], ["<s>pa</s>", "pi", "zebra"]]
)
def test_a_word_list_as_people_type_it(run, words):
    assert set(model_of("aipt", "char").sample(20, pattern="p[aip]", exclude=words, seed=0)) == {"pp"}
    line = "sample letters -n 20 --seed 0 --pattern p[aip] --exclude first --exclude rest"
    assert run(line, first=words[0] + "\n", rest="\n".join(words[1:]) + "\n").out == "pp\n" * 20


def test_letter_case_is_kept_where_it_tells_symbols_apart():
    model = bornlm.train(["sa", "Sa", "as", "aS"], unit="char", memory=1, epochs=1)
    assert set(model.sample(20, pattern="[sS]a", exclude=["Sa"], seed=0)) == {"sa"}


def test_names_are_excluded_in_any_letter_case():
    model = bornlm.train(["Ana", "Nan", "Anna", "Nana", "Ann"] * 9, unit="char", memory=1, epochs=1)
    assert set(model.sample(20, pattern="Ana|Nan|Ann", exclude=["ana", "NAN"], seed=0)) == {"Ann"}


def test_a_list_that_could_exclude_nothing_is_refused(run):
    words = ["pata", "tipi", "papa", "tata", "pita"]
    with pytest.raises(bornlm.BornlmError, match="spaces between them"):
        model_of("aipt", "token").sample(exclude=words)
    assert run("sample phones --exclude words", words="\n".join(words)).status == 1
