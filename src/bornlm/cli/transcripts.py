"""What `decode` and `rescore` both print: the texts, and the report of their errors."""

import sys
from collections.abc import Iterable, Mapping
from contextlib import redirect_stdout
from dataclasses import asdict
from typing import TYPE_CHECKING, Any

from bornlm.cli.output import note, print_lines, print_summary
from bornlm.text import source_name

if TYPE_CHECKING:
    from bornlm.speech import ErrorReport


def print_transcripts(texts: Mapping[str, str]) -> None:
    print_lines([f"{utterance} {text}" if text else utterance for utterance, text in texts.items()])


def dev_rates(report: "ErrorReport") -> dict[str, Any]:
    return {f"dev_{name}": value for name, value in asdict(report).items() if name.startswith("error_rate")}


def print_report(summary: Mapping[str, Any]) -> None:
    if summary:
        with redirect_stdout(sys.stderr):
            print_summary(summary, as_json=False)


def note_unused_references(references: Mapping[str, str], utterances: Iterable[str], path: str) -> None:
    if unused := sorted(references.keys() - set(utterances)):
        where = source_name(path)
        note(f"bornlm: {len(unused):,} of {where}, such as {unused[0]}, have no hypotheses and are not counted")
