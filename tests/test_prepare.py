"""benchmarks/prepare.py, on small stand-ins in the formats of its sources. Nothing is fetched."""

import gzip
import importlib
import io
import tarfile
import wave
import zipfile
from binascii import crc32
from http.client import IncompleteRead
from itertools import product
from pathlib import Path
from urllib.error import URLError

import numpy as np
import pytest

ROOT = Path(__file__).parents[1]
PARTS = ("train", "dev", "test")
WORDS = ["".join(letters) for letters in product("abcdef", repeat=3)]


@pytest.fixture
def prepare(monkeypatch):
    monkeypatch.syspath_prepend(ROOT / "benchmarks")
    return importlib.import_module("prepare")


@pytest.fixture
def sources(prepare, monkeypatch):
    """What the internet holds, by file name."""
    files = {}

    def fetch(url):
        content = files.get(url.rpartition("/")[2], URLError("no route"))
        if isinstance(content, Exception):
            raise content
        return content.encode() if isinstance(content, str) else content

    monkeypatch.setattr("prepare_files.fetch", fetch)
    return files


@pytest.fixture
def make(prepare, sources, tmp_path):
    def run(name, suffix="txt"):
        assert prepare.main([str(tmp_path), name]) == 0
        return [read(tmp_path / name / f"{part}.{suffix}") for part in PARTS]

    return run


def read(path):
    return path.read_text("utf-8").splitlines()


def assert_split(parts, lines, one_in):
    expected = [{line for line in lines if crc32(line.encode()) % one_in == n} for n in (0, 1)]
    assert list(map(sorted, parts)) == list(map(sorted, [set(lines).difference(*expected), *expected]))


def tatoeba(pairs):
    credit = "CC-BY 2.0 (France) Attribution: tatoeba.org #1 (a) & #2 (b)"
    with zipfile.ZipFile(content := io.BytesIO(), "w") as archive:
        archive.writestr("deu.txt", "".join(f"{english}\t{german}\t{credit}\r\n" for english, german in pairs))
    return content.getvalue()


def tar(top, files):
    with tarfile.open(fileobj=(content := io.BytesIO()), mode="w:gz") as archive:
        for name, data in files.items():
            member = tarfile.TarInfo(f"{top}/{name}")
            member.size = len(data)
            archive.addfile(member, io.BytesIO(data))
    return content.getvalue()


def wav(value, rate=16_000):
    with wave.open(content := io.BytesIO(), "wb") as file:
        file.setparams((1, 2, rate, 0, "NONE", ""))
        file.writeframes(np.full(4, value, "<i2").tobytes())
    return content.getvalue()


def test_english_keeps_a_words_first_pronunciation_and_spanish_keeps_all(sources, make):
    lexicon = "".join(f"{word}\t{' '.join(word)}\n{word}\tt͡ʃ {word[0]}\n{word}h\t{' '.join(word)}\n" for word in WORDS)
    sources["eng_latn_us_broad_filtered.tsv"] = sources["spa_latn_la_broad_filtered.tsv"] = lexicon
    firsts, english = [" ".join(word) for word in WORDS], make("english-phones")
    assert_split(english, firsts, 20)
    assert english[0] != sorted(english[0])
    assert_split(make("spanish-phones"), firsts + [f"t͡ʃ {letter}" for letter in "abcdef"], 20)


def test_tags_are_those_of_words_alone(sources, make):
    rows = [("1-2", "_"), ("1", "NNP"), ("2", "POS"), ("2.1", "VB"), ("3", "-LRB-")]
    sentence = "# sent_id = 1\n" + "".join(f"{number}\t#\t#\tX\t{tag}\t_\t0\troot\t_\t_\n" for number, tag in rows)
    for count, part in enumerate(PARTS, 1):
        sources[f"en_ewt-ud-{part}.conllu"] = f"{sentence}\n" * count
    assert make("english-tags") == [["NNP POS -LRB-"] * count for count in (1, 2, 3)]


def test_names_are_distinct_and_plays_are_cut_in_order(sources, make):
    sources["names.txt"], sources["input.txt"] = "\n".join(WORDS * 2), "\n\n".join(WORDS[:20] * 2)
    assert_split(make("names"), WORDS, 20)
    assert make("shakespeare") == [WORDS[:20] + WORDS[:16], WORDS[16:18], WORDS[18:20]]


def test_sentences_are_tokenised_and_pairs_are_short_with_common_words(sources, make, monkeypatch):
    pairs = [(f"Isn't {a} {b}?", f"Weiß {a}, {b}!") for a, b in product(WORDS[:15], repeat=2)]
    others = [("Isn't aaa aaa?", "Weiß aaa"), ("Rare aaa?", "Weiß aaa"), ("aaa " * 7, "aaa"), ("aaa", "aaa " * 8)]
    sources["deu-eng.zip"] = tatoeba(pairs + others)
    monkeypatch.setattr("prepare_text.VOCABULARY", (17, 18))
    lines = {f"isn't {a} {b} ?": f"weiß {a} , {b} !" for a, b in product(WORDS[:15], repeat=2)}
    assert_split(make("english-sentences"), [*lines, "rare aaa ?", " ".join(["aaa"] * 7), "aaa"], 40)
    assert_split(make("pairs-english-german", "tsv"), list(map("\t".join, lines.items())), 40)


def test_passives_come_from_the_test_and_dev_files(sources, make):
    lines = [f"the {word} saw me . passiv\ti was seen by the {word} ." for word in WORDS[:12]]
    sources["passiv_en_nps.test"], sources["passiv_en_nps.dev"] = "\n".join(lines[:10]), "\n".join(lines[10:])
    assert make("pairs-passive", "tsv") == [lines[:9], lines[9:10], lines[10:]]


def test_pronunciations_stay_as_published(prepare, sources, tmp_path):
    files = list(product(["eng_us", "bul", "dut", "fre", "kor"], PARTS))
    sources.update({f"{language}_{part}.tsv": f"가{language}\tk a̠ {part}\n" for language, part in files})
    assert prepare.main([str(tmp_path), "pronunciations"]) == 0
    for language, part in files:
        assert read(tmp_path / "pronunciations" / language / f"{part}.tsv") == [f"가{language}\tk a̠ {part}"]


def test_dictionary_entries_lose_their_markup_and_share_no_line(make, monkeypatch, tmp_path):
    entry = (
        "{0} \\{0}\\, n. [L.\n   {0}us.]\n   A {0}'s kin.\n   [1913 Webster]\n\n   Too short.\n\n   The same in all.\n"
    )
    words = [word + end for word in WORDS for end in ("s", "ed", "ing", "ly", "ness")]
    (tmp_path / "gcide").write_bytes(gzip.compress("".join(map(entry.format, words)).encode()))
    monkeypatch.setattr("prepare_text.GCIDE", tmp_path / "gcide")
    train, dev, test = make("dictionary-prose")
    assert "the same in all ." in train
    assert sorted(train + dev + test) == sorted(["the same in all .", *(f"{w} , n . a {w}'s kin ." for w in words)])


def an4(rate=16_000):
    files = {
        "etc/an4_train.transcription": b"<s> YES </s> (an1-fa-b)\n<s> U M SIX </s> (an2-fa-b)\n",
        "etc/an4_test.transcription": b"RUBOUT G (an4-fc-b)\nGO (an3-fc-b)\n",
        "etc/an4_test.fileids": b"an4test_clstk/fc/an4-fc-b\nan4test_clstk/fc/an3-fc-b\n",
        **{f"wav/an4test_clstk/fc/an{n}-fc-b.wav": wav(n, rate) for n in (3, 4)},
    }
    return tar("an4-b567d13", files)


def test_each_recording_gets_its_reference_and_the_text_holds_no_reference(prepare, sources, monkeypatch, tmp_path):
    monkeypatch.setattr("prepare_speech.emissions", lambda samples: samples.reshape(2, 2) / 2)
    monkeypatch.setattr("prepare_speech.OCEAN_SETS", {"ocean-dev": ("train", 2), "ocean-test": ("test", 1)})
    tables = {"train/text": b"01\tAAA\n02\tAAB\n03\tAAC\n", "test/text": b"04\tLET'S GO\n"}
    sources[Path(prepare.prepare_speech.AN4).name] = an4()
    sources["speechocean762.tar.gz"] = tar(
        "speechocean762", tables | {f"WAVE/SPEAKER0001/0{n}.WAV": wav(n) for n in (1, 2, 3, 4)}
    )
    sentences = ["Let's go!", "Aaa.", "Aab.", "Aac.", "Go at 9:15.", "Tom's café, Mary?"]
    sources["deu-eng.zip"] = tatoeba((sentence, "Ja.") for sentence in sentences)
    assert prepare.main([str(tmp_path), "speech-an4", "speech-ocean"]) == 0
    folder = tmp_path / "speech"
    assert read(folder / "an4-train.txt") == ["yes", "u m six"]
    assert read(folder / "an4-test.txt") == ["an4-fc-b rubout g", "an3-fc-b go"]
    assert len(set(read(folder / "ocean-dev.txt")) & {"01 aaa", "02 aab", "03 aac"}) == 2
    assert read(folder / "ocean-test.txt") == ["04 let's go"]
    assert read(folder / "lm.txt") == ["tom's cafe mary"]
    for name, digit in (("an4-test", 2), ("ocean-dev", 1), ("ocean-test", 1)):
        with np.load(folder / f"{name}.npz") as arrays:
            assert arrays.files == [line.split()[0] for line in read(folder / f"{name}.txt")]
            assert all(
                array.dtype == np.float16 and (array == int(key[digit]) / 2).all() for key, array in arrays.items()
            )


@pytest.mark.parametrize(
    ("name", "file", "content", "message"),
    [
        ("shakespeare", "input.txt", URLError("no route"), "cannot fetch https://raw.githubusercontent.com/karpathy/"),
        ("shakespeare", "input.txt", IncompleteRead(b"First"), "or save it as"),
        ("shakespeare", "input.txt", "", "no lines for train.txt"),
        ("english-phones", "eng_latn_us_broad_filtered.tsv", "<html>", "a line has no tab"),
        ("english-sentences", "deu-eng.zip", "<html>", "deu-eng.zip (File is not a zip file)"),
        ("english-tags", "en_ewt-ud-train.conllu", "1\ta\ta\tDET\tDT\n", "en_ewt-ud-dev.conllu"),
        ("speech-an4", "an4.tar.gz", an4()[:100], "cannot read"),
        ("speech-an4", "an4.tar.gz", an4(8000), "16 kHz"),
        ("dictionary-prose", "", "", "dict-gcide"),
    ],
    ids=lambda value: value if isinstance(value, str) else type(value).__name__,
)
def test_a_bad_source_gets_one_line_and_the_others_are_made(
    prepare, sources, monkeypatch, tmp_path, capsys, name, file, content, message
):
    monkeypatch.setattr("prepare_speech.AN4", "file:///an4.tar.gz")
    monkeypatch.setattr("prepare_text.GCIDE", tmp_path / "absent")
    sources.update({file: content, "names.txt": "\n".join(WORDS)})
    assert prepare.main([str(tmp_path), name, "names"]) == 1
    printed = capsys.readouterr()
    (line,) = printed.err.splitlines()
    assert line.startswith(f"{name}: not made: ") and message in line
    assert printed.out == "names: made\n"
    assert sorted(path.name for path in tmp_path.iterdir()) == ["downloads", "names"]


def test_what_exists_is_kept_and_a_file_saved_by_hand_is_used(prepare, sources, tmp_path, capsys):
    mine = ["shakespeare/train.txt", "speech/an4-test.txt", "downloads/names.txt"]
    for file in mine:
        (tmp_path / file).parent.mkdir()
        (tmp_path / file).write_text("\n".join(WORDS))
    assert prepare.main([str(tmp_path), "shakespeare", "speech-an4", "names"]) == 1
    printed = capsys.readouterr()
    assert printed.out == "shakespeare: already there\nnames: made\n"
    assert "only part of it is there" in printed.err
    assert all(read(tmp_path / file) == WORDS for file in mine)


def test_fetching_reads_an_address(prepare, tmp_path):
    (tmp_path / "source.txt").write_bytes("\ufeffé\r\nb".encode())
    assert prepare.Downloads(tmp_path / "kept").lines((tmp_path / "source.txt").as_uri()) == ["é", "b"]


def test_the_page_names_every_corpus(prepare):
    page = (ROOT / "docs/corpora.md").read_text("utf-8")
    assert [name for name in prepare.RECIPES if f"| {name} |" not in page] == []
