"""The half of `bornlm rescore` that reads lattices."""

import json
import math
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import asdict, dataclass, field
from typing import TYPE_CHECKING, Any, Literal, NamedTuple

from bornlm.cli.output import decimals, note, print_columns, print_header, print_lines
from bornlm.cli.queries import significant
from bornlm.cli.transcripts import dev_rates, note_unused_references, print_report, print_transcripts

if TYPE_CHECKING:
    from bornlm.speech import ErrorMeasure, Lattice, LatticeRescorer, RescoredLattice

Output = Literal["text", "nbest", "ctm", "json"]


class Judging(NamedTuple):
    """How errors are counted, and on what the weights are tuned."""

    measure: "ErrorMeasure"
    references: Mapping[str, str]
    references_path: str | None
    dev_path: str | None
    dev_references: Mapping[str, str]


@dataclass
class _Printer:
    """Prints each result as it passes, or for JSON keeps what will be printed."""

    output: Output
    records: dict[str, dict[str, Any]] = field(default_factory=dict)
    utterances: list[str] = field(default_factory=list)
    weight: float | None = None
    proven: int = 0
    losses: list[float] = field(default_factory=list)

    def passing(self, results: Iterable["RescoredLattice"]) -> Iterator["RescoredLattice"]:
        for result in results:
            self._print(result)
            self.utterances.append(result.utterance)
            self.weight, self.proven = result.weight, self.proven + result.proven
            if result.lost_mass is not None:
                self.losses.append(result.lost_mass)
                note(f"bornlm: {result.utterance} lost {result.lost_mass:.2g} of its mass, to fit --memory")
            yield result

    def _print(self, result: "RescoredLattice") -> None:
        key = result.utterance
        if self.output == "text":
            print_transcripts({key: result.text})
        elif self.output == "json":
            self.records[key] = _record(result)
        elif self.output == "ctm":
            if result.words and math.isnan(result.words[0].start):
                raise result.lattice.error("its lattice has no times for --ctm; --json gives the confidences alone")
            print_lines(
                [f"{key} 1 {start:.3f} {end - start:.3f} {word} {p:.4f}" for word, start, end, p in result.words]
            )
        else:
            if not self.utterances:
                print_header(["id", "cost", "text", "logprob", "posterior", "proven"])
            texts, costs, logprobs, _, posteriors, proven = zip(*result.texts, strict=True)
            flags = ["yes" if sure else "no" for sure in proven]
            print_columns(
                [[key] * len(texts), decimals(costs), texts, decimals(logprobs), significant(posteriors), flags]
            )


def rescore_lattices(
    rescorer: "LatticeRescorer",
    read: Callable[[str], Iterator["Lattice"]],
    path: str,
    weights: tuple[float | None, float | None],
    judging: Judging,
    output: Output,
    n: int,
) -> None:
    from bornlm import speech

    (weight, penalty), measure, printer = weights, judging.measure, _Printer(output)
    summary: dict[str, Any] = {}
    dev = list(read(judging.dev_path)) if judging.dev_path else []
    if dev:
        truths = judging.dev_references
        weight, penalty = speech.tune_lattices(rescorer, dev, truths, weight=weight, penalty=penalty, measure=measure)
        note(f"tuned --weight {weight:g} --penalty {penalty:g}")
        summary |= dev_rates(speech.lattice_report(rescorer.rescore_all(dev, weight, penalty), truths, measure))
    penalty = penalty or 0.0
    results = printer.passing(rescorer.rescore_all(read(path), weight, penalty, n=n, words=output in ("ctm", "json")))
    if judging.references_path:
        summary |= asdict(speech.lattice_report(results, judging.references, measure))
        used = [*printer.utterances, *(lattice.utterance for lattice in dev)]
        note_unused_references(judging.references, used, judging.references_path)
    for _ in results:
        pass
    summary |= {"utterances": len(printer.utterances), "proven": printer.proven, "pruned": len(printer.losses)}
    summary["most_lost_mass"] = max(printer.losses, default=0.0)
    if output != "json":
        print_report(summary)
        return
    best = {key: record["nbest"][0]["text"] for key, record in printer.records.items()}
    whole = {"weight": printer.weight, "penalty": penalty, **summary, "best": best, "lattices": printer.records}
    print(json.dumps(whole, ensure_ascii=False))


def _record(result: "RescoredLattice") -> dict[str, Any]:
    """JSON has no way to write a number that is not finite."""

    def fields(row: Any) -> dict[str, Any]:
        values = row._asdict().items()
        return {name: None if isinstance(x, float) and not math.isfinite(x) else x for name, x in values}

    return {
        "proven": result.proven,
        "log_mass": result.log_mass,
        "lost_mass": result.lost_mass or 0.0,
        "nbest": list(map(fields, result.texts)),
        "words": list(map(fields, result.words)),
    }
