"""Fetching the corpora's sources, and writing their files."""

import tarfile
from collections.abc import Callable, Iterable
from http.client import HTTPException
from pathlib import Path, PurePosixPath
from urllib.request import Request, urlopen


class PreparationError(Exception):
    """Why a corpus cannot be made, and what to do."""


def fetch(url: str) -> bytes:
    with urlopen(Request(url, headers={"User-Agent": "bornlm-benchmarks", "Accept": "*/*"}), timeout=60) as response:
        return response.read()


class Downloads:
    """A folder in which each source is kept under the last part of its address, so that it is fetched once."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.used: set[Path] = set()

    def path(self, url: str) -> Path:
        path = self.folder / url.rpartition("/")[2]
        self.used.add(path)
        if not path.exists():
            self.folder.mkdir(exist_ok=True)
            try:
                content = fetch(url)
            except (OSError, HTTPException) as error:
                raise PreparationError(f"cannot fetch {url} ({error}). Try later, or save it as {path}") from error
            unfinished = path.with_name(f"{path.name}.part")
            unfinished.write_bytes(content)
            unfinished.replace(path)
        return path

    def lines(self, url: str) -> list[str]:
        return lines_of(self.path(url).read_bytes())

    def members(self, url: str, wanted: Callable[[PurePosixPath], bool]) -> dict[str, bytes]:
        """The wanted files of a tar archive, by their paths below its top folder."""
        found = {}
        with tarfile.open(self.path(url), "r|gz") as archive:
            for member in archive:
                path = PurePosixPath(*PurePosixPath(member.name).parts[1:])
                if member.isfile() and wanted(path):
                    found[str(path)] = archive.extractfile(member).read()
        return found


def lines_of(content: bytes) -> list[str]:
    return [line.decode("utf-8-sig") for line in content.splitlines()]


def write_lines(path: Path, lines: Iterable[str]) -> None:
    text = "".join(f"{line}\n" for line in lines)
    if not text:
        raise ValueError(f"there are no lines for {path.name}")
    path.write_text(text, encoding="utf-8", newline="\n")
