"""`bornlm rescore`"""

import json
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

from typer import Argument, Option

from bornlm.cli.flags import flags_for
from bornlm.cli.mixing import Mix, MixDev, NgramPath, NgramSpace, NgramUnit, load_mixed
from bornlm.cli.options import Json, ModelPath
from bornlm.cli.output import note
from bornlm.cli.transcripts import dev_rates, note_unused_references, print_report, print_transcripts
from bornlm.errors import BornlmError
from bornlm.text import Layout

if TYPE_CHECKING:
    from bornlm.speech import NBest


def _text(metavar: str, meaning: str) -> Any:
    return Option(metavar=metavar, help=meaning)


@flags_for(costs="--cost", from_column="--map-from", to_column="--map-to", space="--ngram-space")
def rescore(
    model_path: ModelPath,
    nbest: Annotated[
        str,
        Argument(
            metavar="NBEST", help="A table with id, cost and text; or a folder of Kaldi's text, ac_cost, lm_cost."
        ),
    ],
    weight: Annotated[float | None, _text("W", "The language model's weight. [default: tuned on --dev]")] = None,
    penalty: Annotated[float | None, _text("P", "The cost of a symbol. [default: tuned on --dev, else 0]")] = None,
    references: Annotated[str | None, _text("FILE", "Lines of `id text`: report the error rates.")] = None,
    dev: Annotated[str | None, _text("NBEST", "Tune W and P on these lists.")] = None,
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
    format: Annotated[Literal["tsv", "csv", "xlsx"] | None, Option(help="[default: by extension, else tsv]")] = None,
    header: Annotated[bool, Option("--header", help="Skip a header, when columns are given by number.")] = False,
    acoustic_scale: Annotated[float | None, _text("A", "The weight of Kaldi's ac_cost. [default: 1]")] = None,
    lm_scale: Annotated[float | None, _text("S", "The weight of Kaldi's lm_cost. [default: 1]")] = None,
    ngram: NgramPath = None,
    mix: Mix = None,
    mix_dev: MixDev = None,
    ngram_space: NgramSpace = None,
    unit: NgramUnit = None,
    as_json: Json = False,
) -> None:
    """Print `id text` for the hypothesis of each utterance with the least cost - W * logprob + P * length."""
    from bornlm import speech

    judged = references or dev
    for problem, message in [
        (weight is None and not dev, "give --weight W, or tune it with --dev NBEST --dev-references FILE"),
        (dev and not (dev_references or references), "--dev needs --dev-references FILE"),
        (dev_references and not dev, "--dev-references needs --dev NBEST"),
        ((symbol_map or cer) and not judged, "--map and --cer change only how errors are counted; add --references"),
        ((map_from, map_to) != (None, None) and not symbol_map, "--map-from and --map-to need --map FILE"),
    ]:
        if problem:
            raise BornlmError(message)
    table = _given(id_column=id_column, text_column=text_column, costs=_costs(cost), format=format, header=header)
    kaldi = _given(acoustic_scale=acoustic_scale, lm_scale=lm_scale)
    lists, dev_lists = _read(nbest, table, kaldi), _read(dev, table, kaldi) if dev else None
    truths = speech.read_references(references) if references else {}
    mapping = speech.read_symbol_map(symbol_map, **_given(from_column=map_from, to_column=map_to)) if symbol_map else {}
    measure = speech.ErrorMeasure(mapping, cer)
    model = load_mixed(model_path, ngram, mix, mix_dev, ngram_space, Layout(), unit)

    summary: dict[str, Any] = {}
    if dev_lists:
        dev_truths = speech.read_references(dev_references) if dev_references else truths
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
