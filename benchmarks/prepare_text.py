"""The recipes for text: lexicons, tags, names, prose, sentence pairs and pronunciations."""

import gzip
import re
import zipfile
from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import groupby
from pathlib import Path
from zlib import crc32

from prepare_files import Downloads, PreparationError, lines_of, write_lines

GITHUB = "https://raw.githubusercontent.com"
WIKIPRON = f"{GITHUB}/CUNY-CL/wikipron"
ENGLISH = f"{WIKIPRON}/22fd8d839084f1b5f2f5018eed06d016d49c3825/data/scrape/tsv/eng_latn_us_broad_filtered.tsv"
SPANISH = f"{WIKIPRON}/130a0d7c1970b1d4a8044b5c5f605c894e22ca4f/data/scrape/tsv/spa_latn_la_broad_filtered.tsv"
TREEBANK = f"{GITHUB}/UniversalDependencies/UD_English-EWT/r2.16"
NAMES = f"{GITHUB}/karpathy/makemore/988aa59e4d8fefa526d06f3b453ad116258398d4/names.txt"
SHAKESPEARE = f"{GITHUB}/karpathy/char-rnn/d1d7aa34fdb3626174bce1d753e6cc6845ce7087/data/tinyshakespeare/input.txt"
PASSIVES = f"{GITHUB}/sebschu/multilingual-transformations/1e7abc158158d9cd09e6d68ed51eb16801494ab4/data/passiv_en_nps"
SIGMORPHON = f"{GITHUB}/sigmorphon/2021-task1/HEAD/data"
TATOEBA = "https://www.manythings.org/anki/deu-eng.zip"
GCIDE = Path("/usr/share/dictd/gcide.dict.dz")

PARTS = ("train", "dev", "test")
LEXICON_FOLDERS = {"eng_us": "high", "bul": "medium", "dut": "medium", "fre": "medium", "kor": "medium"}
# For the English and the German side of a pair: the most tokens, and how many of the commonest words may occur.
LONGEST, VOCABULARY = (6, 7), (400, 500)

Parts = dict[str, list[str]]


def part_of(key: str, one_in: int) -> str:
    """Dev and test each get one key in `one_in`. A key keeps its part whatever else the source gains or loses."""
    remainder = crc32(key.encode()) % one_in
    return "dev" if remainder == 0 else "test" if remainder == 1 else "train"


def split(lines: Iterable[str], one_in: int) -> Parts:
    """The distinct lines, in their order."""
    parts: Parts = {part: [] for part in PARTS}
    for line in dict.fromkeys(lines):
        parts[part_of(line, one_in)].append(line)
    return parts


def shuffled(lines: Iterable[str]) -> list[str]:
    """A fixed order that has nothing to do with the source's, or with the parts. Benchmarks take the first lines."""
    return sorted(lines, key=lambda line: (crc32(line.encode()[::-1]), line))


def write_parts(folder: Path, parts: Parts, suffix: str = "txt") -> None:
    for part, lines in parts.items():
        write_lines(folder / f"{part}.{suffix}", lines)


def two_columns(lines: Iterable[str]) -> list[tuple[str, str]]:
    """The first two columns of each line that is not empty."""
    rows = [line.split("\t") for line in lines if line]
    if any(len(row) < 2 for row in rows):
        raise ValueError("a line has no tab")
    return [(row[0].strip(), row[1].strip()) for row in rows]


def first_of_each(pairs: Iterable[tuple[str, str]]) -> dict[str, str]:
    firsts: dict[str, str] = {}
    for key, value in pairs:
        firsts.setdefault(key, value)
    return firsts


def english_phones(downloads: Downloads, folder: Path) -> None:
    lexicon = first_of_each(two_columns(downloads.lines(ENGLISH)))
    write_parts(folder, split(shuffled(lexicon.values()), 20))


def spanish_phones(downloads: Downloads, folder: Path) -> None:
    write_parts(folder, split(shuffled(phones for _, phones in two_columns(downloads.lines(SPANISH))), 20))


def tag_sequences(conllu: Iterable[str]) -> Iterator[str]:
    """Each sentence's XPOS tags. Comments, ranges (`1-2`) and empty nodes (`8.1`) are not words."""
    for _, sentence in groupby(conllu, key=bool):
        rows = (line.split("\t") for line in sentence)
        if tags := [row[4] for row in rows if row[0].isdecimal()]:
            yield " ".join(tags)


def english_tags(downloads: Downloads, folder: Path) -> None:
    for part in PARTS:
        write_lines(folder / f"{part}.txt", tag_sequences(downloads.lines(f"{TREEBANK}/en_ewt-ud-{part}.conllu")))


def names(downloads: Downloads, folder: Path) -> None:
    write_parts(folder, split(filter(None, downloads.lines(NAMES)), 20))


def shakespeare(downloads: Downloads, folder: Path) -> None:
    lines = [line for line in downloads.lines(SHAKESPEARE) if line]
    dev, test = len(lines) * 90 // 100, len(lines) * 95 // 100
    write_parts(folder, {"train": lines[:dev], "dev": lines[dev:test], "test": lines[test:]})


def tokenised(sentence: str) -> str:
    """Lower case, with each sign a token, but for an apostrophe inside a word."""
    return " ".join(re.findall(r"\w+(?:'\w+)?|\S", sentence.lower()))


def translations(downloads: Downloads) -> dict[str, str]:
    """Each English sentence's first German translation."""
    with zipfile.ZipFile(downloads.path(TATOEBA)) as archive:
        pairs = two_columns(lines_of(archive.read("deu.txt")))
    return first_of_each((tokenised(english), tokenised(german)) for english, german in pairs)


def sentence_parts(downloads: Downloads) -> Parts:
    return split(shuffled(translations(downloads)), 40)


def english_sentences(downloads: Downloads, folder: Path) -> None:
    write_parts(folder, sentence_parts(downloads))


def pairs_english_german(downloads: Downloads, folder: Path) -> None:
    pairs = [(english.split(), german.split()) for english, german in translations(downloads).items()]
    short = [pair for pair in pairs if all(len(side) <= most for side, most in zip(pair, LONGEST, strict=True))]
    counts = [Counter(word for pair in short for word in pair[side]) for side in (0, 1)]
    english, german = ({word for word, _ in n.most_common(size)} for n, size in zip(counts, VOCABULARY, strict=True))
    lines = (
        f"{' '.join(source)}\t{' '.join(target)}"
        for source, target in short
        if english.issuperset(source) and german.issuperset(target)
    )
    write_parts(folder, split(shuffled(lines), 40), "tsv")


def pairs_passive(downloads: Downloads, folder: Path) -> None:
    """The source's test file is large enough to train on, and its dev file is our test set."""
    large, small = (
        ["\t".join(pair) for pair in two_columns(downloads.lines(f"{PASSIVES}/passiv_en_nps.{part}"))]
        for part in ("test", "dev")
    )
    dev = len(large) * 9 // 10
    write_parts(folder, {"train": large[:dev], "dev": large[dev:], "test": small[:1000]}, "tsv")


def pronunciations(downloads: Downloads, folder: Path) -> None:
    for language, size in LEXICON_FOLDERS.items():
        (folder / language).mkdir()
        for part in PARTS:
            entries = two_columns(downloads.lines(f"{SIGMORPHON}/{size}/{language}_{part}.tsv"))
            write_lines(folder / language / f"{part}.tsv", map("\t".join, entries))


def prose_of(entry: str) -> Iterator[str]:
    r"""An entry's paragraphs of four tokens or more, without [etymologies and sources] and \pronunciations\."""
    for paragraph in re.sub(r"\[[^]]*]|\\[^\\\n]*\\", " ", entry).lower().split("\n\n"):
        tokens = re.findall(r"[.,;]|[a-z]+(?:'[a-z]+)?", paragraph)
        if len(tokens) >= 4:
            yield " ".join(tokens)


def dictionary_prose(downloads: Downloads, folder: Path) -> None:
    """An entry, which starts at a line that is not indented, goes whole into one part."""
    if not GCIDE.exists():
        raise PreparationError(f"there is no {GCIDE}. Install the Debian or Ubuntu package dict-gcide")
    parts: Parts = {part: [] for part in PARTS}
    for entry in re.split(r"\n(?=\S)", gzip.decompress(GCIDE.read_bytes()).decode("latin-1")):
        parts[part_of(entry[:60], 100)] += prose_of(entry)
    trained_on = set(parts["train"])
    for part, lines in parts.items():
        distinct = dict.fromkeys(lines)
        write_lines(folder / f"{part}.txt", (line for line in distinct if part == "train" or line not in trained_on))
