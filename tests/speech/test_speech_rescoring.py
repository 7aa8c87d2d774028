import json
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from oracles import Literal
from speech_oracles import Backoff, edit_distance, literal_probabilities, with_symbols, write

from bornlm import BornlmError
from bornlm.speech import (
    ErrorMeasure,
    NBest,
    ScoredLists,
    error_report,
    read_nbest,
    read_references,
    read_symbol_map,
    rescore,
    score_lists,
    tune,
)

LITERAL = Literal(symbols=5)
MODEL = with_symbols(LITERAL, "abc", "token")
LINES = st.lists(st.sampled_from("abc"), max_size=5).map(" ".join)


def ids_of(text):
    return ["abc".index(word) + 1 for word in text.split()]


def logprob(text):
    return np.log(LITERAL.probability([*ids_of(text), 0]))


def winners(rows, weight, penalty=0.0, logprob=logprob):
    def total(row):
        return row[1] - weight * logprob(row[2]) + penalty * len(row[2].split())

    return {key: min((row for row in rows if row[0] == key), key=total)[2] for key, _, _ in rows}


def printed(best):
    return "".join(f"{key} {text}".strip() + "\n" for key, text in best.items())


def random_rows(seed, utterances=6):
    """The rows of one utterance are not adjacent, and some hypotheses are empty."""
    random = np.random.default_rng(seed)
    return [
        (f"spk-{u}", round(random.normal(0, 2), 4), " ".join(random.choice(list("abc"), random.integers(5))))
        for _ in range(8)
        for u in range(utterances)
    ]


def table(rows, header="id\tcost\ttext"):
    return "".join(f"{line}\n" for line in [header, *("\t".join(map(str, row)) for row in rows)])


ROWS = random_rows(0)


@pytest.fixture
def run(command):
    MODEL.save("model")
    write("lists.tsv", table(ROWS))
    return lambda flags, **more: command("rescore", "model", *flags.split(), **more)


def test_shared_prefixes_give_the_scores_of_single_lines():
    texts = [f"{'a b c ' * n}{tail}" for tail in ("a", "", "c c", "a") for n in (100, 0, 4, 20, 90)]
    scored = score_lists(MODEL, NBest.of(["u"] * len(texts), np.zeros(len(texts)), texts))
    assert scored.logprobs.tolist() == [MODEL.logprob([text])[0] for text in texts]
    assert scored.logprobs == pytest.approx(list(map(logprob, texts)), rel=1e-5)
    assert scored.lengths.tolist() == [len(text.split()) for text in texts]


@pytest.mark.parametrize(("weight", "penalty"), [(0, 0), (1.5, 0), (0.5, -1.25)])
def test_the_least_total_wins(run, weight, penalty):
    truth = winners(ROWS, weight, penalty)
    assert run(f"- --weight {weight} --penalty {penalty}", stdin=table(ROWS)) == (0, printed(truth), "")
    assert rescore(MODEL, NBest.of(*zip(*ROWS, strict=True)), weight, penalty) == truth


def test_ties_and_impossible_hypotheses():
    lists = NBest.of(["u"] * 3, [2, 1, 1], ["a", "b", "c"])
    scored = ScoredLists(lists, np.array([-1, -np.inf, -5]), np.ones(3, int))
    assert (scored.choose(0).tolist(), scored.choose(1).tolist()) == ([1], [0])


def test_named_columns_and_a_weighted_cost(run):
    old = np.random.default_rng(1).normal(0, 9, len(ROWS))
    rows = [(text, -cost - 0.5 * lm, key, lm) for (key, cost, text), lm in zip(ROWS, old, strict=True)]
    write("other", table(rows, "Hyp\tscore\tutt\told-lm"))
    named = run("other --weight 1 --id-column utt --text-column hyp --cost score=-1 --cost old-lm=-0.5")
    numbered = run("other --weight 1 --header --id-column 3 --text-column 1 --cost 2=-1 --cost 4=-0.5")
    assert named.out == numbered.out == printed(winners(ROWS, 1))


def test_a_mixture_rescores(run):
    ngram = Backoff()
    ngram.save("lm")

    def mixed(text):
        return np.log(
            0.1 * literal_probabilities(LITERAL, ids_of(text)) + 0.9 * ngram.probabilities(text.split())
        ).sum()

    truth = winners(ROWS, 3, -4, mixed)
    assert truth != winners(ROWS, 3, -4)
    assert run("lists.tsv --weight 3 --penalty -4 --ngram lm --mix 0.1").out == printed(truth)


@pytest.mark.parametrize(
    ("name", "change"),
    [
        ("a.tsv", lambda text: "\ufeff" + text.replace("\n", "\r\n\r\n")),
        ("a.tsv", lambda text: "My lists\n\n" + text.replace("\t\n", "\n") + "\t\t\n"),
        ("a.csv", lambda text: text.replace("\t", ",")),
        ("a.csv", lambda text: text.replace("\t", ";").replace(".", ",")),
    ],
)
def test_tables_as_people_save_them(tmp_path, name, change):
    lists = read_nbest(write(tmp_path / name, change(table(ROWS))))
    read = [(lists.utterance_of(row), lists.costs[row], text) for row, text in enumerate(lists.texts)]
    assert read == sorted(ROWS, key=lambda row: row[0])


def write_kaldi():
    """Kaldi ends a line with a space. The files need not be in one order."""
    old = np.random.default_rng(2).normal(0, 3, len(ROWS))
    keyed = [
        (f"{key}-{i + 1}", cost, text, lm) for i, ((key, cost, text), lm) in enumerate(zip(ROWS, old, strict=True))
    ]
    write("kaldi/text", "".join(f"{key} {text} \n" for key, _, text, _ in keyed))
    write("kaldi/ac_cost", "".join(f"{key} {10 * (cost - lm)} \n" for key, cost, _, lm in keyed[::-1]))
    write("kaldi/lm_cost", "".join(f"{key} {lm} \n" for key, _, _, lm in keyed))
    return old


def test_kaldi_files(run):
    old = write_kaldi()
    assert run("kaldi --weight 1 --acoustic-scale 0.1").out == printed(winners(ROWS, 1))
    Path("kaldi/lm_cost").unlink()
    acoustic = [(key, cost - lm, text) for (key, cost, text), lm in zip(ROWS, old, strict=True)]
    assert run("kaldi --weight 1 --acoustic-scale 0.1 --lm-scale 0").out == printed(winners(acoustic, 1))


@given(st.lists(st.tuples(LINES, st.lists(LINES, min_size=1, max_size=4)), min_size=1, max_size=4), st.booleans())
def test_error_rates_are_pooled_edit_distances(utterances, characters):
    references = {f"u{u}": reference for u, (reference, _) in enumerate(utterances)}
    rows = [(f"u{u}", rank / 7, text) for u, (_, texts) in enumerate(utterances) for rank, text in enumerate(texts)]
    scored = score_lists(MODEL, NBest.of(*zip(*rows, strict=True)))
    report = error_report(scored, references, 1.0, -1.0, ErrorMeasure(characters=characters))
    split = list if characters else str.split
    symbols = sum(len(split(text)) for text in references.values())

    def edits(best):
        return sum(edit_distance(split(references[key]), split(text)) for key, text in best.items())

    oracle = sum(min(edits({key: row[2]}) for row in rows if row[0] == key) for key in references)
    truth = np.array([edits(winners(rows, 0)), edits(winners(rows, 1, -1)), oracle])
    rates = report.error_rate_before, report.error_rate_after, report.error_rate_oracle
    assert rates == pytest.approx(truth / max(symbols, 1))
    assert report.substitutions + report.deletions + report.insertions == truth[1]


@pytest.mark.parametrize("unit", [1e-3, 1, 1e4])
def test_tuning_recovers_the_rule_that_made_the_references(unit):
    rows = random_rows(3, 40)
    references = winners(rows, 2, -2.5)
    lists = NBest.of(*zip(*((key, unit * cost, text) for key, cost, text in rows), strict=True))
    scored = score_lists(MODEL, lists)
    assert lists.transcripts(scored.choose(0)) != references
    assert lists.transcripts(scored.choose(*tune(scored, references))) == references
    weight, penalty = tune(scored, references, penalty=-2.5 * unit)
    assert penalty == -2.5 * unit and weight == pytest.approx(2 * unit, rel=0.2)


def test_the_command_tunes_on_dev_and_reports_on_test(run):
    dev = [(f"dev-{key}", cost, text) for key, cost, text in random_rows(3, 40)]
    write("dev.tsv", table(dev))
    write("dev.ref", printed(winners(dev, 2, -2.5)))
    write("test.ref", printed(winners(ROWS, 0)) + "failed a b\n")
    flags = "lists.tsv --dev dev.tsv --dev-references dev.ref --references test.ref"
    summary, plain = json.loads(run(f"{flags} --json").out), run(flags)
    assert summary["dev_error_rate_after"] == 0 < summary["dev_error_rate_before"]
    assert summary["error_rate_before"] == summary["error_rate_oracle"] == 0 < summary["error_rate_after"]
    assert summary["best"] == winners(ROWS, summary["weight"], summary["penalty"])
    assert plain.out == printed(summary["best"])
    assert f"--weight {summary['weight']:g}" in plain.err and "error_rate_oracle" in plain.err
    assert "such as failed" in plain.err


def test_a_three_column_map(run):
    write("map", "a\ta\ta\nb\tx\ta\nc\nd\tx\ta\ne\te\n")
    assert read_symbol_map("map") == {"a": "a", "b": "a", "c": "", "d": "a", "e": ""}
    assert read_symbol_map("map", 2, 3) == {"a": "a", "x": "a", "e": ""}
    assert read_symbol_map(write("gap.csv", "a,,z\nb,y,z\nc,y,\nd,x,x\n")) == {"a": "z", "b": "z", "c": "", "d": "x"}
    write("one.tsv", table([("u", 0, "<s> b c a </s>")]))
    write("ref", "u a d\n")
    for flags, errors in (("", 3), ("--map map", 0), ("--map map --map-to 2", 2), ("--map map --map-from 2", 3)):
        summary = json.loads(run(f"one.tsv --weight 0 --references ref --json {flags}").out)
        assert (summary["error_rate_after"], summary["best"]) == (errors / 2, {"u": "<s> b c a </s>"})


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("ref", "\ufeffu\ta b\r\n\r\nv\r\n"),
        ("ref.tsv", "u\ta b\nv\n"),
        ("ref.csv", "Title\nspeaker;Text;ID\nx;a b;u\ny;;v\n"),
    ],
)
def test_references_as_people_save_them(tmp_path, name, text):
    assert read_references(write(tmp_path / name, text)) == {"u": "a b", "v": ""}


@pytest.mark.parametrize(
    ("name", "text", "flags", "message"),
    [
        ("x", "id\tcost\ttext\nu\t1\ta\nv\t\tb\n", "x", 'line 3: the cost of "v" is missing'),
        ("x", "id\tcost\ttext\nu\tnan\ta\n", "x", '"nan", not a finite number'),
        ("x", "id\tcost\ttext\nu\t1,234\ta\n", "x", "no thousands separator"),
        ("x", "id\tcost\ttext\n\t1\ta\n", "x", "line 2: the id is missing"),
        ("x", "id\tcost\ttext\nu 1\t1\ta\n", "x", "holds a space"),
        ("x", "id\tscore\ttext\nu\t1\ta\n", "x", '--cost asks for column "cost", but'),
        ("x", "utt\tcost\ttext\nu\t1\ta\n", "x", '--id-column asks for column "id", but'),
        ("x", "id\tcost\ttext\n", "x", "no hypotheses in x"),
        ("x", "id\tcost\ttext\nu\t1\ta\nv\t1\ta <s> b\n", "x", "x, utterance v"),
        ("x", "id\tcost\ttext\nu\t1\tA B C\nu\t1\tA B B\n", "x", "other letter case"),
        ("x", "id\tcost\ttext\nu\t1\t7 12 9\nu\t2\t40 3\n", "x", "int2sym.pl"),
        ("x", "a,b\nc,d\n", "lists.tsv --references kaldi/text --map x", "ends in .csv"),
        ("x", "spk-0 a\n", "lists.tsv --references x", "no reference for spk-1 and 4 more"),
        ("x", "spk-0 a\nspk-0 b\n", "lists.tsv --references x", "also on line 1"),
        ("x", "a a\nb a\nc a\n# a longer comment\n", "lists.tsv --references kaldi/text --map x", "line 4"),
        ("kaldi/ac_cost", "spk-0-1 3\n", "kaldi", "ac_cost has no line for spk-1-2"),
        ("kaldi/text", "spk-0-1 a\n", "kaldi", "text has no line for"),
        ("kaldi/text", "utt a\n", "kaldi", "a hyphen and a number"),
        ("x", "", "kaldi/text", "give their folder"),
        ("x", "", "kaldi --cost am", "has no columns"),
        ("x", "", "lists.tsv --acoustic-scale 0.1", "for a Kaldi folder"),
        ("x", "", "lists.tsv --cost lm=x", "COLUMN=WEIGHT"),
        ("x", "", "lists.tsv --dev lists.tsv", "needs --dev-references"),
        ("x", "", "lists.tsv --penalty inf", "finite"),
    ],
)
def test_mistakes_get_one_line(run, name, text, flags, message):
    write_kaldi()
    write(name, text)
    result = run(f"{flags} --weight 1")
    assert (result.status, result.out) == (1, "")
    assert message in result.err and result.err.count("\n") == 1


def test_lists_in_memory_are_checked():
    with pytest.raises(BornlmError, match="do not pair up"):
        NBest.of(["u", "u"], [1], ["a", "b"])
    with pytest.raises(BornlmError, match='"v" is nan'):
        NBest.of(["u", "v"], [1, np.nan], ["a", "b"])
