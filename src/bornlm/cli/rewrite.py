"""`bornlm rewrite train | apply | eval | generate`"""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Exit, Option, Typer

from bornlm.cli.options import InputPath, Json, ModelPath, Resume, with_layout, with_settings
from bornlm.cli.output import decimals, note, print_columns, print_header, print_lines, print_summary, wants_table
from bornlm.cli.saving import check_training_output, checkpoint_of, finish
from bornlm.cli.workbooks import with_xlsx
from bornlm.errors import BornlmError, quote
from bornlm.replacing import FileKind, replace_file
from bornlm.rewrite.lexicon_lines import KALDI_RESERVES, lexicon_lines, lexicon_word
from bornlm.rewrite.pairs import PairFormat, is_lexicon, read_pairs
from bornlm.rewrite.settings import TransducerSettings
from bornlm.text import Layout, read_rows, source_name

if TYPE_CHECKING:
    from bornlm.rewrite import RewriteResult, Transducer

app = Typer(help="Rewrite spellings or sentences with a transducer that is trained on pairs.", rich_markup_mode=None)

# The last line may be cut short, since only the beginning of a long file is read.
PAIRS_FILE = FileKind("a file of pairs", rb"(?:[^\t\n\0]+\t[^\t\n\0]+\n)++[^\n]*\Z")

PairsPath = Annotated[str, Argument(metavar="PAIRS", help="A source, a tab and a target a line; - is standard input.")]
Format = Annotated[PairFormat | None, Option(help="The format of the pairs. [default: by the name, else tsv]")]
Header = Annotated[bool, Option("--header", help="Skip the header, and any titles above it.")]
Columns = Annotated[str | None, Option(metavar="SOURCE,TARGET", help="Two columns, by name or by number from 1.")]
Backwards = Annotated[bool, Option("--backwards", help="Rewrite targets as sources, with a joint or paper model.")]


@app.command()
@with_settings(TransducerSettings, "preparation")
def train(
    file: PairsPath,
    output: Annotated[str, Option("-o", "--output", metavar="MODEL", help="The model file to write.")],
    dev: Annotated[str | None, Option(metavar="PAIRS", help="Chooses the best epoch. [default: held out]")] = None,
    *,
    settings: dict[str, Any],
    preparation: Annotated[
        str | None, Option(metavar="JSON", help="paper: a file of energies, phases, times and mixing.")
    ] = None,
    resume: Resume = False,
    quiet: Annotated[bool, Option("-q", "--quiet", help="Show no progress.")] = False,
    format: Format = None,
    header: Header = False,
    columns: Columns = None,
) -> None:
    """Train a transducer. Ctrl-C keeps the best model so far."""
    from bornlm import rewrite
    from bornlm.rewrite.paper.preparation import read_preparation

    check_training_output(output, resume, file, dev, preparation)
    pairs = _read(file, format, header, columns)
    held_out = None if dev is None else _read(dev, format, header, columns)
    if is_lexicon(file, format, header, _columns(columns)):  # its words are spellings
        words = "target_unit" if (columns or "").strip().startswith("2") else "source_unit"
        settings[words] = settings[words] or "char"
    model = rewrite.train(
        pairs,
        held_out,
        preparation=None if preparation is None else read_preparation(preparation),
        checkpoint=checkpoint_of(output),
        resume=resume,
        progress=not quiet,
        **settings,
    )
    if dev and held_out:
        _report_unknown_words(model, held_out, dev)
    finish(model.save, output, model.training)


@app.command()
@with_layout()
@with_xlsx
def apply(
    model_path: ModelPath,
    file: InputPath,
    confidence: Annotated[bool, Option("--confidence", help="Add a tab and a confidence from 0 to 1.")] = False,
    best: Annotated[
        int | None, Option("-k", "--best", metavar="K", help="Print a table of each line's K best outputs.")
    ] = None,
    lexicon: Annotated[
        bool, Option("--lexicon", help="Print a lexicon with probabilities, for Kaldi or the Montreal Forced Aligner.")
    ] = False,
    backwards: Backwards = False,
    *,
    layout: Layout,
) -> None:
    """Rewrite each line. A line that is refused gets an empty line and a message, and the exit status is 1."""
    if lexicon and (backwards or confidence or wants_table()):
        raise BornlmError("--lexicon writes its own format, so it cannot go with --backwards, --confidence or --xlsx")
    model, format, refused = _load(model_path, backwards), layout.format_of(file), False
    best = 1 if best is None and wants_table() else best
    written: set[str] = set()
    for index, rows in enumerate(read_rows(file, layout, every_row=True)):
        ids = [fields[0] for fields in rows.fields] if format in ("kaldi", "lexicon") else None
        texts = ids if ids and format == "lexicon" and model.source.unit == "char" else rows.texts
        results = model.best(texts, 1 if best is None else best)
        for row, (text, result) in enumerate(zip(texts, results, strict=True)):
            problem = result.refusal
            if "\t" in text.strip():
                problem = "it holds a tab, like a pair; give the sources alone, or pick them with --column 1"
            elif lexicon and text.strip() in KALDI_RESERVES:
                problem = f"a lexicon cannot list {text.strip()}"
            if problem:
                note(f"bornlm: error: {source_name(file)}, line {rows.line_numbers[row]}: {problem}")
                refused, results[row] = True, result._replace(outputs=())
            elif result.remark:
                note(f"bornlm: {source_name(file)}, line {rows.line_numbers[row]}: {result.remark}")
        if lexicon:
            _print_lexicon(texts, results, model, written)
        elif best is None:
            _print_outputs(results, ids, confidence)
        else:
            if index == 0:
                print_header(
                    ["line" if ids is None else "id", "rank", "output", "confidence"], ["line", "rank", "confidence"]
                )
            _print_table(results, ids or list(map(str, rows.line_numbers)))
    if refused:
        raise Exit(1)


@app.command("eval")
def evaluate(
    model_path: ModelPath,
    file: PairsPath,
    as_json: Json = False,
    backwards: Backwards = False,
    format: Format = None,
    header: Header = False,
    columns: Columns = None,
) -> None:
    """Measure the share of pairs that are rewritten exactly. A refused source counts as wrong."""
    model, pairs = _load(model_path, backwards), _read(file, format, header, columns)
    pairs = [(target, source) for source, target in pairs] if backwards else pairs
    evaluation = model.evaluate(pairs)
    _report_unknown_words(model, pairs, file)
    print_summary(evaluation.summary(), as_json)


@app.command()
def generate(
    corpus: Annotated[
        str, Argument(metavar="CORPUS", help="simple, simple-distinct, conjugated, syllogisms or english-german.")
    ],
    size: Annotated[int | None, Option("-n", "--size", help="Print this many, drawn at random. [default: all]")] = None,
    rest: Annotated[str | None, Option(metavar="FILE", help="Write the pairs that were not drawn here.")] = None,
    seed: Annotated[int, Option(help="Chooses the draw.")] = 0,
) -> None:
    """Print the pairs of a miniature grammar."""
    from bornlm import rewrite

    drawn = rewrite.generate(corpus)
    if size is not None:
        drawn, others = rewrite.split(drawn, size, seed)
        if rest is not None:
            replace_file(rest, "".join(f"{source}\t{target}\n" for source, target in others).encode(), PAIRS_FILE)
    elif rest is not None:
        raise BornlmError("--rest needs -n, the number of pairs to draw")
    print_lines(list(map("\t".join, drawn)))


def _read(file: str, format: PairFormat | None, header: bool, columns: str | None) -> list[tuple[str, str]]:
    return read_pairs(file, format=format, header=header, columns=_columns(columns))


def _columns(typed: str | None) -> list[str] | None:
    return None if typed is None else typed.split(",")


def _report_unknown_words(model: "Transducer", pairs: list[tuple[str, str]], file: str) -> None:
    if (unseen := model.unseen_in(pairs)).count:
        note(f"bornlm: {source_name(file)}: {unseen}")


def _load(path: str, backwards: bool) -> "Transducer":
    from bornlm import rewrite

    model = rewrite.load(path)
    if not backwards:
        return model
    if not hasattr(model, "reversed"):
        needs = "--backwards needs --family paper or joint"
        raise BornlmError(f"{needs}, and {path} is {model.family}; train with --columns 2,1")
    return model.reversed()


def _print_outputs(results: Sequence["RewriteResult"], ids: list[str] | None, confidence: bool) -> None:
    lines = [
        f"{result.text}\t{result.outputs[0].confidence:.6f}" if confidence and result.outputs else result.text
        for result in results
    ]
    print_lines(lines if ids is None else [f"{name} {line}".rstrip() for name, line in zip(ids, lines, strict=True)])


def _print_lexicon(
    texts: Sequence[str], results: Sequence["RewriteResult"], model: "Transducer", written: set[str]
) -> None:
    """Kaldi refuses a repeated line, so words that have been `written` are passed over."""
    lines = []
    for text, result in zip(texts, results, strict=True):
        if result.outputs and (word := lexicon_word(text)) not in written:
            written.add(word)
            lines += lexicon_lines(word, result.outputs, model.target.unit)
            if word != text.strip():
                note(f"bornlm: a lexicon's words hold no spaces, so {quote(text.strip())} is written {quote(word)}")
    print_lines(lines)


def _print_table(results: Sequence["RewriteResult"], labels: list[str]) -> None:
    rows = [
        (label, str(rank), *output)
        for label, result in zip(labels, results, strict=True)
        for rank, output in enumerate(result.outputs, 1)
    ]
    if rows:
        *columns, confidences = zip(*rows, strict=True)
        print_columns([*columns, decimals(confidences)])
