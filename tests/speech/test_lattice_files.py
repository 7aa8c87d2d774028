"""Reading Kaldi's and HTK's lattices, and `bornlm rescore` on them."""

import gzip
import json
from math import exp, log
from pathlib import Path

import pytest
from lattice_oracles import (
    ARPA,
    Link,
    compact_kaldi,
    model_of,
    path_masses,
    plain_kaldi,
    random_links,
    slf_on_links,
    slf_on_nodes,
    text_masses,
    words_txt,
)

from bornlm import BornlmError, speech

LINKS = {f"u{seed}": random_links(seed) for seed in range(3)}
KALDI = ("--format", "kaldi-lattice", "--words", "words.txt")
pytestmark = pytest.mark.filterwarnings("ignore::bornlm.BornlmWarning")


def write(name, text):
    data = text if isinstance(text, bytes) else text.encode()
    Path(name).parent.mkdir(exist_ok=True)
    Path(name).write_bytes(gzip.compress(data) if name.endswith(".gz") else data)
    return name


def archive(form=compact_kaldi):
    return "".join(form(key, links) for key, links in LINKS.items())


def folder(form, name="lats", ending=".slf"):
    for key, links in LINKS.items():
        write(f"{name}/{key}{ending}", form(links))
    return name


def best(**options):
    return {
        key: next(iter(text_masses(path_masses(model_of("words"), links, **options)))) for key, links in LINKS.items()
    }


@pytest.fixture
def rescore(command):
    model_of("words").save("model")
    write("words.txt", words_txt())
    return lambda *arguments, **keywords: command("rescore", "model", *arguments, **keywords)


def flattened(value):
    if isinstance(value, dict | list):
        return [leaf for part in (value.values() if isinstance(value, dict) else value) for leaf in flattened(part)]
    return [pytest.approx(value, abs=1e-6) if isinstance(value, float) else value]


def test_every_form_gives_the_same_texts_times_and_posteriors(rescore):
    expected = json.loads(rescore(write("compact", archive()), *KALDI, "--json", "--nbest", 5).out)
    assert expected["best"] == best()
    listed = write("some/list", "".join(f"u{i} ../lats/u{i}.slf\n" for i in range(3)))
    for arguments in [
        (write("plain.gz", archive(plain_kaldi)), *KALDI),
        (write("windows", archive().replace("\n", "\r\n").replace("\t", " ")), "--words", "words.txt"),
        (write("unclosed", archive()[:-1]), *KALDI),
        (folder(slf_on_links),),
        (folder(slf_on_nodes, "nodes", ".lat.gz"), "--format", "slf"),
        (folder(lambda links: slf_on_nodes(links, pocketsphinx=True), "sphinx"),),
        (folder(lambda links: slf_on_links(links, "base=10", lambda cost: -cost / log(10)), "ten"),),
        (folder(lambda links: slf_on_links(links, "base=0.0", lambda cost: exp(-cost)), "linear"),),
        (listed, "--format", "slf"),
        (write("paths", "".join(f"lats/{key}.slf\n" for key in LINKS)), "--format", "slf"),
        (write("all.slf", "".join(slf_on_links(links, f"UTTERANCE=/x/{key}.mfc") for key, links in LINKS.items())),),
    ]:
        found = rescore(*arguments, "--json", "--nbest", 5)
        assert flattened(json.loads(found.out)) == flattened(expected), (arguments, found.err)
    assert rescore("-", *KALDI, stdin=archive()).out.splitlines() == [
        f"{k} {text}".strip() for k, text in best().items()
    ]


def test_kaldis_final_weights_scales_and_words_in_place_of_ids(rescore):
    write("lat", "u\n5 1 a 1,2,\n5 2 b 3,1,\n5 2 <eps>\n1 0.5,8,\n2 1,1,\n2 3 ab Infinity,Infinity,\n3\n\n")
    rows = rescore("lat", *KALDI[:2], "--acoustic-scale", 0.1, "--lm-scale", 2, "--nbest", 9).rows
    assert {row["text"]: float(row["cost"]) for row in rows} == pytest.approx({"a": 4, "b": 8.2, "": 2.1}, abs=1e-4)


def test_an_slf_header_gives_the_scales_and_flags_replace_them(rescore):
    links = [Link(0, 1, "a", 1, 2), Link(1, 2, "b", 3, 4), Link(2, 3, None, 0, 1)]
    text = slf_on_links(links, "lmscale=12.00 wdpenalty=-5\nacscale=0.5 prscale=2 tscale=10").replace("W=a", "r=-1 W=a")
    write("u.slf", text)
    whole = json.loads(rescore("u.slf", "--json").out)
    assert whole["weight"] == 12
    assert whole["lattices"]["u"]["nbest"][0]["cost"] == pytest.approx(12 * 4 + 0.5 * 7 + 2 * 5 + 2, abs=1e-3)
    assert rescore("u.slf", "--ctm").out == "u 1 0.000 1.000 a 1.0000\nu 1 1.000 1.000 b 1.0000\n"
    row = rescore("u.slf", "--nbest", 1, "--acoustic-scale", 2, "--lm-scale", 0).rows[0]
    assert float(row["cost"]) == pytest.approx(2 * 7 + 2 * 5 + 2, abs=1e-3)


def test_slf_words_may_be_quoted_escaped_or_variants(rescore):
    words = ['"a"', r"\'em", "'em", r"caf\303\251", "b(2)", "cafe\u0301"]
    (lattice,) = speech.read_slf(write("u.slf", slf_on_links([Link(0, 1, word, 0, 0) for word in words])))
    assert lattice.words == ("a", "'em", "café", "b")


def test_without_times_a_confidence_is_that_of_the_word_in_its_place(rescore):
    write("lat", "u\n0 1 1\n0 2 1\n0 3 2\n1 4 2\n2 4 1\n3 4 2\n4\n\n")
    record = json.loads(rescore("lat", *KALDI, "--json", "--nbest", 3).out)["lattices"]["u"]
    shares = {each["text"]: each["posterior"] for each in record["nbest"]}
    for place, word in enumerate(record["words"]):
        expected = sum(share for text, share in shares.items() if text.split()[place] == word["text"])
        assert (word["start"], word["confidence"]) == (None, pytest.approx(expected))
    assert "no times for --ctm" in rescore("lat", *KALDI, "--ctm").err


def test_the_n_best_are_a_list_that_rescore_reads(rescore):
    weights = "--weight", 0.5, "--penalty", -1
    write("lists.tsv", rescore(folder(slf_on_links), "--nbest", 4, *weights).out)
    assert json.loads(rescore("lists.tsv", "--json", *weights).out)["best"] == best(weight=0.5, penalty=-1)


def test_tuning_and_the_report(rescore):
    write("refs", "".join(f"{key} {text}\n" for key, text in best(weight=3, penalty=-6).items()))
    write("old.arpa", ARPA)
    report = json.loads(rescore(folder(slf_on_links), "--dev", "lats", "--references", "refs", "--json").out)
    assert report["error_rate_after"] == report["dev_error_rate_after"] == report["error_rate_oracle"] == 0
    assert (report["error_rate_before"] > 0, report["proven"], report["pruned"]) == (True, 3, 0)
    pruned = rescore("lats", "--references", "refs", "--old-ngram", "old.arpa", "--memory", 1e-5)
    assert "of its mass, to fit --memory" in pruned.err
    assert len(pruned.out.splitlines()) == 3


def test_an_empty_lattice_has_the_empty_text(rescore):
    assert rescore(write("lat", "u \n\nv\n0 1 1\n1\n\n"), *KALDI).out == "u\nv a\n"


SLF = slf_on_links(LINKS["u1"])
BAD = [
    ("lat", "u\n0 1 1\n1 0 2\n1\n\n", "utterance u: it has a cycle; give the lattices"),
    ("lat", "u\n0 1 7 1\n1 2 7 0\n2 1 7 0\n2\n\n", "utterance u: it has a cycle"),
    ("lat", "u\n0 1 1\n1 2 9\n2\n\n", "utterance u: --words has no word with the id 9; give the words.txt"),
    ("lat", "u\n0 1 1\n\n", "utterance u: no path leads from its start to a final state"),
    ("lat", "u\n0 1 1 x,1,\n1\n\n", "utterance u: line 2,"),
    ("lat", "u\n0 1 1 nan,1,\n1\n\n", "utterance u: line 2,"),
    ("lat", "u\n0 1 1\n1\nv\n0\n\n", "utterance u: line 4,"),
    (
        "lat",
        b"u1 \xd6\xfd\xb2\x7e\x06\0\0\0vector\n\x0f",
        "utterance u1: the archive is binary; make a text one with `lattice-copy",
    ),
    ("lat.gz", b"u1 \0B\xd6\xfd\xb2\x7e\x06\0\0\0", "utterance u1: the archive is binary"),
    ("lat", "\n", "there are no lattices in lat"),
    ("lat", SLF, "give --format slf"),
    ("u.slf", SLF[: SLF.index("J=9")], "utterance u: it has 9 links, and its header says 16, so the file is cut short"),
    ("u.slf", SLF[: SLF.index("I=3")], "cut short"),
    ("u.slf", SLF[: SLF.rindex(" E=")], "cut short"),
    ("u.slf", SLF[: SLF.rindex(" a=")], "cut short"),
    (
        "u.slf",
        SLF.replace("J=5 S=2 E=3", "J=5 S=2 E=1").replace("S=4 E=5", "S=4 E=1", 1),
        "utterance u: it has a cycle",
    ),
    ("u.slf", SLF.replace("E=6", "E=7", 1), "E=7 names no node"),
    ("u.slf", SLF.replace("a=", "a=x", 1), "not a finite number"),
    ("u.slf", SLF.replace("N=7", "SUBLAT=x N=7"), "sub-lattices"),
    ("u.slf", SLF.replace("N=7", "base=1 N=7"), "no base of logarithms"),
    ("u.slf", b"VERSION=1.0\nN=2 L=1\nI~\0\0\0\0t~\xff", "utterance u: it is binary"),
    ("u.slf", "", "is it an HTK lattice?"),
]


@pytest.mark.parametrize(("name", "content", "message"), BAD, ids=range(len(BAD)))
def test_a_bad_lattice_gets_one_line(name, content, message, rescore):
    result = rescore(write(name, content), *(() if name.endswith("slf") else KALDI))
    assert (result.status, result.out, result.err.count("\n")) == (1, "", 1)
    assert message in result.err


@pytest.mark.parametrize("form", [compact_kaldi, plain_kaldi])
def test_an_archive_that_is_cut_anywhere_in_a_lattice_is_refused(form, rescore):
    whole, first = archive(form), len(form("u0", LINKS["u0"]))
    for cut in range(first + 2, first + len(form("u1", LINKS["u1"])) - 1, 41):
        with pytest.raises(BornlmError, match="utterance u1: the archive is cut short"):
            list(speech.read_kaldi_lattices(write("lat", whole[:cut]), "words.txt"))
    Path("lat.gz").write_bytes(gzip.compress(whole.encode())[:-60])
    assert "utterance u2: the archive is cut short" in rescore("lat.gz", *KALDI).err


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (("lat", "--format", "kaldi-lattice"), "its words are numbers; give their words.txt as --words"),
        (("lat", "--format", "slf"), "--format kaldi-lattice"),
        (("lat", *KALDI, "--weight", -1), "--weight must be at least 0"),
        (("lat", *KALDI, "--nbest", 0), "--nbest must be a whole number"),
        (("lat", *KALDI, "--cost", "x"), "--cost is for tables"),
        (("lat", *KALDI, "--ngram", "x", "--mix", 0.5), "a mixture has no exact sum"),
        (("lat", *KALDI, "--ctm", "--json"), "--json holds all three"),
        (("lat", "--old-ngram", "x", "--weight", 1), "--old-ngram is for lattices"),
        (("lat", "--format", "slf", "--words", "x"), "--words is for Kaldi's lattices"),
        (("lat", *KALDI[:3], "lat"), "expected a word and then its number"),
    ],
)
def test_options_that_do_not_fit(arguments, message, rescore):
    write("lat", archive())
    result = rescore(*arguments)
    assert (result.status, result.err.count("\n")) == (1, 1)
    assert message in result.err
