"""Rescoring AN4's whole lattices, beside their 100-best lists; and how the cost grows with a lattice's length.

No setting is tuned: the acoustic scale is 0.05, the weight is 1 and the penalty is 0.
"""

import gzip
import tempfile
import warnings
from functools import partial
from pathlib import Path

import numpy as np
from common import parser, print_table, run_bornlm, timed

import bornlm
from bornlm import speech
from bornlm.text import read_lines

SCALE = 0.05
LIST_LENGTH = 100


def error_rates(folder: Path, model: bornlm.LanguageModel, bigram: bornlm.LanguageModel) -> None:
    references = speech.read_references(folder / "an4-test.txt")
    lattices = list(speech.read_slf(folder / "lattices", acoustic_scale=SCALE))
    own = speech.read_references(folder / "an4-first-pass.txt")
    lists = speech.NBest.of(list(own), np.zeros(len(own)), list(own.values()))
    first = speech.ErrorMeasure().errors(lists, references).sum() / sum(len(references[key].split()) for key in own)
    rows = [["PocketSphinx's own output", f"{100 * first:.1f}", ""]]

    def add(name: str, report: speech.ErrorReport) -> None:
        rows.append([name, f"{100 * report.error_rate_after:.1f}", f"{100 * report.error_rate_oracle:.1f}"])

    # The lattices hold no language model, so a bigram stands in for the first pass that would have made the lists.
    results = speech.LatticeRescorer(bigram).rescore_all(lattices, n=LIST_LENGTH)
    ids, texts = zip(*((result.utterance, each) for result in results for each in result.texts), strict=True)
    lines, costs = [each.text for each in texts], np.array([each.cost for each in texts])
    costs += bigram.logprob(lines) - [each.logprob for each in texts]  # unknown words cost what they do in a lattice
    scored = speech.ScoredLists(speech.NBest.of(ids, costs, lines), model.logprob(lines), np.zeros(len(lines)))
    add(f"The bigram's {LIST_LENGTH} best, rescored", speech.error_report(scored, references, 1))
    for name, rescorer in {
        "Whole lattices, with the bigram": speech.LatticeRescorer(bigram),
        "Whole lattices": speech.LatticeRescorer(model),
        "Whole lattices, `--unknown-cost 0`": speech.LatticeRescorer(model, unknown_cost=0),
    }.items():
        add(name, speech.lattice_report(rescorer.rescore_all(lattices), references))
    print_table(["System", "WER", "Oracle"], rows)


def command(folder: Path, model: Path) -> None:
    arguments = "rescore", model, folder / "lattices", "--format", "slf", "--acoustic-scale", SCALE
    rows = []
    for options in ([], ["--ctm"], ["--nbest", LIST_LENGTH]):
        run = min(run_bornlm(*arguments, *options) for _ in range(2))
        proven = next(line.split()[1] for line in run.errors.splitlines() if line.startswith("proven"))
        name = f"`{' '.join(map(str, options))}`" if options else "None"
        rows.append([name, f"{run.seconds:.1f}", f"{run.cpu_seconds:.1f}", f"{run.peak_megabytes:.0f}", proven])
    print_table(["Options", "Seconds", "CPU seconds", "Peak MB", "Proven"], rows)


def repeated(lattice: speech.Lattice, times: int) -> str:
    """The lattice so many times in a row, in HTK's format."""
    last, links = lattice.states - 1, []
    for shift in range(0, times * last, last):
        for source, target, label, _, cost in zip(*lattice.arcs, strict=True):
            links.append(
                f"J={len(links)} S={source + shift} E={target + shift} W={lattice.text([label]) or '!NULL'} a={-cost}"
            )
    return "\n".join([f"N={times * last + 1} L={len(links)}", *links, ""])


def growth(folder: Path, model: Path) -> None:
    """The largest lattice, on one core and without the start of the process."""
    lattice, rows = max(speech.read_slf(folder / "lattices"), key=lambda each: len(each.arcs.costs)), []
    rescorer = speech.LatticeRescorer(bornlm.load(model))
    for times in (1, 10, 30):
        (path := model.with_name("long.slf.gz")).write_bytes(gzip.compress(repeated(lattice, times).encode(), 1))
        peak = run_bornlm("rescore", model, path, "--acoustic-scale", SCALE).peak_megabytes
        (long,) = speech.read_slf(path, acoustic_scale=SCALE)
        result, seconds = timed(partial(rescorer.rescore, long), 3)
        rows.append([f"{len(long.arcs.costs):,}", f"{seconds:.3f}", f"{peak:.0f}", "yes" if result.proven else "no"])
    print_table(["Arcs", "Seconds", "The command's peak MB", "Proven"], rows)


def main() -> None:
    warnings.simplefilter("ignore", bornlm.BornlmWarning)  # that many of the lattices' words are unknown
    folder = parser(__doc__).parse_args().data / "speech"
    lines = list(read_lines(folder / "an4-train.txt"))
    model = bornlm.train(lines)
    error_rates(folder, model, bornlm.train(lines, memory=1, order=2))
    with tempfile.TemporaryDirectory() as scratch:
        model.save(path := Path(scratch, "an4.bornlm"))
        command(folder, path)
        growth(folder, path)


if __name__ == "__main__":
    main()
