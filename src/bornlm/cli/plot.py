"""`bornlm plot training | sequence | amplitudes`"""

from collections.abc import Callable
from typing import Annotated, Any

from typer import Argument, Option, Typer

from bornlm.cli.options import ModelPath
from bornlm.cli.output import note
from bornlm.cli.saving import check_output
from bornlm.replacing import FileKind, replace_file
from bornlm.text import make_corpus, report_unseen, spelling_mismatch

app = Typer(help="Draw a picture of a model. Needs the plot extra.", rich_markup_mode=None)

PICTURE_FILES = {
    "png": FileKind("a PNG picture", rb"\x89PNG"),
    "svg": FileKind("an SVG picture", rb"\s*(?:<[?!][^>]*>\s*)*<svg"),
    "pdf": FileKind("a PDF", rb"%PDF"),
}

Output = Annotated[str, Option("-o", "--output", metavar="FILE", help="The picture to write: .png, .svg or .pdf.")]


@app.command()
def training(model_path: ModelPath, output: Output) -> None:
    """Each epoch's training and dev perplexity, or a paper transducer's error."""
    from bornlm.views import plot_training

    _save(plot_training, model_path, output)


@app.command()
def sequence(
    model_path: ModelPath,
    text: Annotated[str, Argument(metavar="SEQUENCE", help="One sequence, written as a line of the corpus.")],
    output: Output,
) -> None:
    """Each symbol's surprisal, and the entropy of the memory between symbols."""
    from bornlm.views import plot_sequence

    def draw(model: Any, text: str) -> Any:
        figure = plot_sequence(model, text)
        unseen = make_corpus([text], vocabulary=model.vocabulary).unseen
        if not spelling_mismatch(unseen, model.vocabulary):  # of which the library has warned
            report_unseen(unseen, model.vocabulary, "the sequence", may_refuse=False)
        return figure

    _save(draw, model_path, output, text)


@app.command()
def amplitudes(
    model_path: ModelPath,
    source: Annotated[str, Argument(metavar="SOURCE", help="The sentence to rewrite.")],
    output: Output,
    target: Annotated[
        str | None, Option(metavar="SENTENCE", help="The right output. [default: what the model decodes]")
    ] = None,
) -> None:
    """A paper transducer's input, output and target amplitudes, on the complex plane."""
    from bornlm.views import plot_amplitudes

    _save(plot_amplitudes, model_path, output, source, target)


def _save(draw: Callable[..., Any], model_path: str, output: str, *texts: str | None) -> None:
    from bornlm.model_kinds import load_any
    from bornlm.views.figures import format_of, render

    format = format_of(output)
    check_output(output, PICTURE_FILES[format], model_path)
    replace_file(output, render(draw(load_any(model_path), *texts), format), PICTURE_FILES[format])
    note(f"Saved {output}.")
