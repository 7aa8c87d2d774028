"""`bornlm rescore`"""

import json
from dataclasses import asdict
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal, cast

from typer import Argument, Option

from bornlm.cli.flags import flags_for
from bornlm.cli.lattices import Judging, Output, rescore_lattices
from bornlm.cli.mixing import Mix, MixDev, NgramPath, NgramSpace, NgramUnit, load_mixed
from bornlm.cli.options import Json, ModelPath
from bornlm.cli.output import note
from bornlm.cli.transcripts import dev_rates, note_unused_references, print_report, print_transcripts
from bornlm.errors import BornlmError
from bornlm.text import Layout

if TYPE_CHECKING:
    from bornlm.model import LanguageModel
    from bornlm.speech import NBest


def _text(metavar: str, meaning: str) -> Any:
    return Option(metavar=metavar, help=meaning)


def _for_lattices(metavar: str, meaning: str) -> Any:
    return _text(metavar, f"Lattices only. {meaning}")


@flags_for(n="--nbest", costs="--cost", from_column="--map-from", to_column="--map-to", space="--ngram-space")
def rescore(
    model_path: ModelPath,
    hypotheses: Annotated[
        str,
        Argument(
            metavar="HYPOTHESES",
            help="A table with id, cost and text; a folder of Kaldi's text, ac_cost, lm_cost; or lattices.",
        ),
    ],
    weight: Annotated[
        float | None, _text("W", "The language model's weight. [default: tuned on --dev; for lattices, else 1]")
    ] = None,
    penalty: Annotated[float | None, _text("P", "The cost of a symbol. [default: tuned on --dev, else 0]")] = None,
    references: Annotated[str | None, _text("FILE", "Lines of `id text`: report the error rates.")] = None,
    dev: Annotated[str | None, _text("HYPOTHESES", "Tune W and P on these.")] = None,
    dev_references: Annotated[str | None, _text("FILE", "Those of --dev. [default: --references]")] = None,
    symbol_map: Annotated[
        str | None, Option("--map", metavar="FILE", help="Map symbols before counting errors; no target deletes.")
    ] = None,
    map_from: Annotated[int | None, _text("N", "The map's source column. [default: 1]")] = None,
    map_to: Annotated[int | None, _text("N", "The map's target column. [default: the last]")] = None,
    cer: Annotated[bool, Option("--cer", help="Count errors in characters, not in words or phones.")] = False,
    id_column: Annotated[str | None, _text("COLUMN", "A name, or a number from 1. [default: id]")] = None,
    text_column: Annotated[str | None, _text("COLUMN", "Likewise. [default: text]")] = None,
    cost: Annotated[
        list[str] | None, _text("COLUMN[=WEIGHT]", "Repeat it for a weighted sum of columns. [default: cost]")
    ] = None,
    format: Annotated[
        Literal["tsv", "csv", "xlsx", "kaldi-lattice", "slf"] | None, Option(help="[default: by extension, else tsv]")
    ] = None,
    header: Annotated[bool, Option("--header", help="Skip a header, when columns are given by number.")] = False,
    acoustic_scale: Annotated[float | None, _text("A", "The weight of acoustic costs. [default: 1]")] = None,
    lm_scale: Annotated[float | None, _text("S", "The weight of graph or LM costs. [default: 1]")] = None,
    words: Annotated[str | None, _for_lattices("FILE", "Kaldi's words.txt.")] = None,
    frame_seconds: Annotated[float | None, _for_lattices("T", "The length of Kaldi's frames. [default: 0.01]")] = None,
    old_ngram: Annotated[str | None, _for_lattices("FILE", "Take this ARPA model, the first pass's, out.")] = None,
    silence: Annotated[list[str] | None, _for_lattices("WORD", "Leave this word out too. Repeat it for more.")] = None,
    unknown_cost: Annotated[
        float | None, _for_lattices("C", "Nats off each unknown word's logprob. [default: 0, unless they are most]")
    ] = None,
    nbest: Annotated[int | None, _for_lattices("N", "Print a TSV of each lattice's N best texts.")] = None,
    ctm: Annotated[bool, Option("--ctm", help="Lattices only. Print each word's times and posterior, as CTM.")] = False,
    budget: Annotated[int | None, _for_lattices("N", "Prefixes to extend for a proof. [default: 20,000]")] = None,
    memory: Annotated[float | None, _for_lattices("GIB", "Prune a lattice that needs more. [default: 1]")] = None,
    ngram: NgramPath = None,
    mix: Mix = None,
    mix_dev: MixDev = None,
    ngram_space: NgramSpace = None,
    unit: NgramUnit = None,
    as_json: Json = False,
) -> None:
    """Print `id text` for the hypothesis of each utterance with the least cost - W * logprob + P * length."""
    from bornlm import speech

    table = _given(id_column=id_column, text_column=text_column, costs=_costs(cost), header=header)
    scales = _given(acoustic_scale=acoustic_scale, lm_scale=lm_scale)
    archive = _given(words=words, frame_seconds=frame_seconds)
    search = _given(
        old_ngram=old_ngram, silence=silence or None, unknown_cost=unknown_cost, budget=budget, memory=memory
    )
    format = format or ("kaldi-lattice" if words else "slf" if _has_slf_name(hypotheses) else None)
    are_lattices, judged = format in ("kaldi-lattice", "slf"), references or dev
    for problem, message in [
        (
            not are_lattices and [*archive, *search, *_given(nbest=nbest, ctm=ctm)],
            "`{}` is for lattices; add --format kaldi-lattice or --format slf",
        ),
        (are_lattices and list(table), "`{}` is for tables, not for lattices"),
        (format == "slf" and list(archive), "`{}` is for Kaldi's lattices, not for HTK's"),
        (
            are_lattices and ngram,
            "a mixture has no exact sum over a lattice; write lists with --nbest, and rescore those",
        ),
        (ctm and (nbest or as_json), "--ctm cannot be printed with --nbest or --json; --json holds all three"),
        (
            weight is None and not dev and not are_lattices,
            "give --weight W, or tune it with --dev NBEST --dev-references FILE",
        ),
        (dev and not (dev_references or references), "--dev needs --dev-references FILE"),
        (dev_references and not dev, "--dev-references needs --dev NBEST"),
        ((symbol_map or cer) and not judged, "--map and --cer change only how errors are counted; add --references"),
        ((map_from, map_to) != (None, None) and not symbol_map, "--map-from and --map-to need --map FILE"),
    ]:
        if problem:
            raise BornlmError(message.format(*problem) if isinstance(problem, list) else message)
    if not are_lattices:
        table |= _given(format=format)
        lists, dev_lists = _read(hypotheses, table, scales), _read(dev, table, scales) if dev else None
    truths = speech.read_references(references) if references else {}
    dev_truths = speech.read_references(dev_references) if dev_references else truths
    mapping = speech.read_symbol_map(symbol_map, **_given(from_column=map_from, to_column=map_to)) if symbol_map else {}
    measure = speech.ErrorMeasure(mapping, cer)
    model = load_mixed(model_path, ngram, mix, mix_dev, ngram_space, Layout(), unit)
    if are_lattices:
        reader = speech.read_slf if format == "slf" else speech.read_kaldi_lattices
        output: Output = "json" if as_json else "ctm" if ctm else "text" if nbest is None else "nbest"
        rescorer, read = (
            speech.LatticeRescorer(cast("LanguageModel", model), **search),
            partial(reader, **scales, **archive),
        )
        judging = Judging(measure, truths, references, dev, dev_truths)
        rescore_lattices(rescorer, read, hypotheses, (weight, penalty), judging, output, 1 if nbest is None else nbest)
        return

    summary: dict[str, Any] = {}
    if dev_lists:
        scored = speech.score_lists(model, dev_lists)
        weight, penalty = speech.tune(scored, dev_truths, weight=weight, penalty=penalty, measure=measure)
        note(f"tuned --weight {weight:g} --penalty {penalty:g}")
        summary |= dev_rates(speech.error_report(scored, dev_truths, weight, penalty, measure))
    weight, penalty = weight or 0.0, penalty or 0.0
    scored = speech.score_lists(model, lists)
    best = lists.transcripts(scored.choose(weight, penalty))
    if references:
        summary |= asdict(speech.error_report(scored, truths, weight, penalty, measure))
        note_unused_references(truths, [*lists.utterances, *(dev_lists.utterances if dev_lists else ())], references)

    if as_json:
        print(json.dumps({"weight": weight, "penalty": penalty, **summary, "best": best}, ensure_ascii=False))
        return
    print_transcripts(best)
    print_report(summary)


def _given(**options: Any) -> dict[str, Any]:
    return {name: value for name, value in options.items() if value is not None and value is not False}


def _has_slf_name(path: str) -> bool:
    """Whether this is a file with the name of an HTK lattice, or a folder that holds one."""
    files = Path(path).iterdir() if Path(path).is_dir() else [Path(path)]
    return any(file.name.lower().removesuffix(".gz").endswith(".slf") for file in files)


def _costs(terms: list[str] | None) -> dict[str, float] | None:
    weights: dict[str, float] = {}
    for term in terms or ():
        name, _, weight = term.rpartition("=") if "=" in term else (term, "", "1")
        try:
            weights[name] = weights.get(name, 0.0) + float(weight)
        except ValueError:
            raise BornlmError(f"--cost {term}: write COLUMN or COLUMN=WEIGHT, such as --cost lm=-0.5") from None
    return weights or None


def _read(path: str, table: dict[str, Any], kaldi: dict[str, Any]) -> "NBest":
    from bornlm import speech

    if Path(path).is_dir():
        if table:
            raise BornlmError(f"{path} is a folder, so it has no columns; use --acoustic-scale and --lm-scale")
        return speech.read_kaldi_nbest(path, **kaldi)
    if Path(path).name == "text" and Path(path).with_name("ac_cost").exists():
        raise BornlmError(f"for Kaldi's n-best files, give their folder, {Path(path).parent}")
    if kaldi and (path == "-" or Path(path).exists()):
        raise BornlmError(
            f"--acoustic-scale and --lm-scale are for a Kaldi folder; for {path}, use --cost COLUMN=WEIGHT"
        )
    return speech.read_nbest(path, **table)
