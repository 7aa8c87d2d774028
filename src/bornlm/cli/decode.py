"""`bornlm decode`"""

import json
from dataclasses import asdict
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Option

from bornlm.cli.flags import flags_for
from bornlm.cli.mixing import Mix, MixDev, NgramPath, NgramSpace, NgramUnit, load_mixed
from bornlm.cli.options import Json
from bornlm.cli.output import decimals, note, print_columns, print_header, print_lines
from bornlm.cli.transcripts import dev_rates, note_unused_references, print_report, print_transcripts
from bornlm.errors import BornlmError
from bornlm.text import Layout

if TYPE_CHECKING:
    from bornlm.speech import Transcript


def _text(metavar: str, meaning: str) -> Any:
    return Option(metavar=metavar, help=meaning)


@flags_for(space="--ngram-space", n="--nbest")
def decode(
    model_path: Annotated[str, Argument(metavar="MODEL", help="A model or ARPA file; or none, to use no model.")],
    emissions: Annotated[
        str, Argument(metavar="EMISSIONS", help="A .npz file of (frames, tokens) arrays by id, or one .npy file.")
    ],
    tokens: Annotated[str, _text("FILE", "The acoustic model's tokens: one a line, or its vocab.json.")],
    weight: Annotated[
        float | None, _text("W", "The language model's weight. [default: tuned on --dev, else 1]")
    ] = None,
    bonus: Annotated[float | None, _text("B", "The reward for a word. [default: tuned on --dev, else 1]")] = None,
    beam: Annotated[int | None, _text("N", "How many hypotheses to keep. [default: 100]")] = None,
    margin: Annotated[float | None, _text("M", "Drop those this far below the best. [default: 16]")] = None,
    lexicon: Annotated[str | None, _text("FILE", "Write only these words, one a line.")] = None,
    hotwords: Annotated[str | None, _text("FILE", "Favour these words or phrases, one a line.")] = None,
    hotword_bonus: Annotated[float | None, _text("H", "The reward for a hotword. [default: 8]")] = None,
    pattern: Annotated[str | None, _text("P", "Write only texts that match this pattern.")] = None,
    nbest: Annotated[int | None, _text("N", "Print the N best texts, as a table that rescore reads.")] = None,
    ctm: Annotated[bool, Option("--ctm", help="Print each word with its time and confidence.")] = False,
    frame_seconds: Annotated[float | None, _text("S", "A frame's length, for words' times. [default: 0.02]")] = None,
    references: Annotated[str | None, _text("FILE", "Lines of `id text`: report the error rates.")] = None,
    dev: Annotated[str | None, _text("EMISSIONS", "Tune W and B on these.")] = None,
    dev_references: Annotated[str | None, _text("FILE", "Those of --dev. [default: --references]")] = None,
    cer: Annotated[bool, Option("--cer", help="Count errors in characters, not in words.")] = False,
    blank: Annotated[
        str | None, _text("TOKEN", "The blank, if its name is unusual; or first or last, if it is not listed.")
    ] = None,
    separator: Annotated[str | None, _text("TOKEN", "The token between words, if its name is unusual.")] = None,
    language: Annotated[str | None, _text("CODE", "Which to take from a vocab.json of many languages.")] = None,
    ngram: NgramPath = None,
    mix: Mix = None,
    mix_dev: MixDev = None,
    ngram_space: NgramSpace = None,
    unit: NgramUnit = None,
    as_json: Json = False,
) -> None:
    """Print `id text` for a CTC acoustic model's output: the text with the best acoustic + W * logprob + B * words."""
    from bornlm import speech

    for problem, message in [
        (dev and not (dev_references or references), "--dev needs --dev-references FILE"),
        (dev_references and not dev, "--dev-references needs --dev EMISSIONS"),
        (cer and not (references or dev), "--cer changes only how errors are counted; add --references"),
        (hotword_bonus is not None and hotwords is None, "--hotword-bonus needs --hotwords FILE"),
        (ctm and (as_json or nbest is not None), "--ctm is a form of output by itself; leave out --json and --nbest"),
        (model_path == "none" and ngram, "--ngram needs a MODEL to mix with; or give that file as MODEL"),
    ]:
        if problem:
            raise BornlmError(message)
    utterances, dev_utterances = speech.EmissionsFile(emissions), speech.EmissionsFile(dev) if dev else {}
    names, truths = speech.read_tokens(tokens, language), speech.read_references(references) if references else {}
    dev_truths = speech.read_references(dev_references) if dev_references else truths
    hints: dict[str, Any] = {"hotwords": speech.read_hotwords(hotwords) if hotwords else None, "pattern": pattern}
    model = None if model_path == "none" else load_mixed(model_path, ngram, mix, mix_dev, ngram_space, Layout(), unit)
    search = {"beam": beam, "margin": margin, "hotword_bonus": hotword_bonus, "frame_seconds": frame_seconds}
    given: dict[str, Any] = {name: value for name, value in search.items() if value is not None}
    decoder = speech.Decoder(
        model, names, weight=weight, bonus=bonus, lexicon=lexicon, blank=blank, separator=separator, **given
    )

    if decoder.trust < 1:
        note(f"bornlm: the model seldom expects the words of {lexicon}, so --weight is scaled by {decoder.trust:.2g}")

    measure = speech.ErrorMeasure(characters=cer)
    summary: dict[str, Any] = {}
    if dev:
        decoder = speech.tune_decoder(
            decoder, dev_utterances, dev_truths, weight=weight, bonus=bonus, measure=measure, **hints
        )
        note(f"tuned --weight {decoder.weight:g} --bonus {decoder.bonus:g}")
        decoded = decoder.nbest_lists(dev_utterances, 1, **hints)
        summary |= dev_rates(speech.decoding_report(decoder, dev_utterances, decoded, dev_truths, measure))
    decoded = decoder.nbest_lists(utterances, 1 if nbest is None else nbest, **hints)
    if references:
        summary |= asdict(speech.decoding_report(decoder, utterances, decoded, truths, measure))
        note_unused_references(truths, [*utterances, *dev_utterances], references)

    best = {key: transcripts[0].text for key, transcripts in decoded.items()}
    if as_json:
        results = {"weight": decoder.weight, "bonus": decoder.bonus, **summary, "best": best}
        results["words"] = {key: [word._asdict() for word in each[0].words] for key, each in decoded.items()}
        if nbest is not None:
            results["nbest"] = {key: list(map(_row, transcripts)) for key, transcripts in decoded.items()}
        print(json.dumps(results, ensure_ascii=False))
        return
    if ctm:
        _print_ctm(decoded)
    elif nbest is not None:
        _print_lists(decoded)
    else:
        print_transcripts(best)
    print_report(summary)


def _row(transcript: "Transcript") -> dict[str, Any]:
    cost, logprob, score, text = 0.0 - transcript.acoustic, transcript.logprob, transcript.score, transcript.text
    return {"cost": cost, "logprob": logprob, "score": score, "text": text}


def _print_lists(decoded: "dict[str, list[Transcript]]") -> None:
    rows = [{"id": key, **_row(each)} for key, transcripts in decoded.items() for each in transcripts]
    columns = {name: [row[name] for row in rows] for name in rows[0]}
    print_header(columns)
    print_columns(cells if name in ("id", "text") else decimals(cells) for name, cells in columns.items())


def _print_ctm(decoded: "dict[str, list[Transcript]]") -> None:
    words = ((key, word) for key, transcripts in decoded.items() for word in transcripts[0].words)
    print_lines([f"{key} 1 {w.start:.3f} {w.end - w.start:.3f} {w.text} {w.confidence:.3f}" for key, w in words])
