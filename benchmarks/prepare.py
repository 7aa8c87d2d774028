"""Makes the folder of corpora that the benchmarks read, from their public sources. docs/corpora.md describes them."""

import argparse
import sys
import tarfile
import tempfile
import zipfile
import zlib
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import NamedTuple

import prepare_speech
import prepare_text
from prepare_files import Downloads, PreparationError


class Recipe(NamedTuple):
    make: Callable[[Downloads, Path], None]  # fills the empty folder that it is given
    speech_files: tuple[str, ...] = ()  # its share of the speech folder; without any, it has a folder of its own


RECIPES = {
    "english-phones": Recipe(prepare_text.english_phones),
    "spanish-phones": Recipe(prepare_text.spanish_phones),
    "english-tags": Recipe(prepare_text.english_tags),
    "names": Recipe(prepare_text.names),
    "shakespeare": Recipe(prepare_text.shakespeare),
    "english-sentences": Recipe(prepare_text.english_sentences),
    "dictionary-prose": Recipe(prepare_text.dictionary_prose),
    "pairs-passive": Recipe(prepare_text.pairs_passive),
    "pairs-english-german": Recipe(prepare_text.pairs_english_german),
    "pronunciations": Recipe(prepare_text.pronunciations),
    "speech-tokens": Recipe(prepare_speech.tokens, ("tokens.txt",)),
    "speech-an4": Recipe(prepare_speech.an4, ("an4-train.txt", "an4-test.txt", "an4-test.npz")),
    "speech-ocean": Recipe(
        prepare_speech.ocean, ("ocean-dev.txt", "ocean-dev.npz", "ocean-test.txt", "ocean-test.npz", "lm.txt")
    ),
    "speech-lattices": Recipe(prepare_speech.lattices, ("lattices", "an4-first-pass.txt")),
}
FORMAT_ERRORS = (ValueError, LookupError, EOFError, tarfile.TarError, zipfile.BadZipFile, zlib.error)


def prepare(name: str, data: Path) -> str:
    """Makes one corpus, which appears only once it is whole, and says what was done."""
    recipe = RECIPES[name]
    targets = {file: data / "speech" / file for file in recipe.speech_files} or {".": data / name}
    present = [str(target) for target in targets.values() if target.exists()]
    if len(present) == len(targets):
        return "already there"
    if present:
        raise PreparationError(f"only part of it is there. Move away {', '.join(present)} and run again")
    data.mkdir(parents=True, exist_ok=True)
    downloads = Downloads(data / "downloads")
    with tempfile.TemporaryDirectory(prefix=".preparing-", dir=data) as scratch:
        folder = Path(scratch, name)
        folder.mkdir()
        try:
            recipe.make(downloads, folder)
        except ModuleNotFoundError as error:
            raise PreparationError(f'it needs {error.name}. Run pip install ".[benchmarks]"') from error
        except FORMAT_ERRORS as error:
            sources = ", ".join(map(str, sorted(downloads.used))) or "its source"
            raise PreparationError(f"cannot read {sources} ({error}). Replace what is damaged and run again") from error
        for file, target in targets.items():
            target.parent.mkdir(exist_ok=True)
            (folder / file).rename(target)
    return "made"


def main(arguments: Sequence[str] | None = None) -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder to fill")
    parser.add_argument("names", nargs="*", metavar="name", help=f"any of {', '.join(RECIPES)}; by default, all")
    options = parser.parse_args(arguments)
    if unknown := [name for name in options.names if name not in RECIPES]:
        parser.error(f"there is no corpus {unknown[0]}. Choose from {', '.join(RECIPES)}")
    status = 0
    for name in options.names or RECIPES:
        try:
            print(f"{name}: {prepare(name, options.data)}", flush=True)
        except (PreparationError, OSError) as error:
            print(f"{name}: not made: {' '.join(str(error).split())}", file=sys.stderr, flush=True)
            status = 1
    return status


if __name__ == "__main__":
    sys.exit(main())
