"""`bornlm circuit`"""

import sys
from typing import Annotated

from typer import Option

from bornlm.cli.options import ModelPath
from bornlm.cli.output import note, print_columns, print_header
from bornlm.cli.saving import check_output
from bornlm.cli.workbooks import with_xlsx
from bornlm.errors import BornlmError
from bornlm.replacing import FileKind, replace_file
from bornlm.text.vocabulary import SEPARATORS

PROGRAM_FILE = FileKind("an OpenQASM program", rb"\s*(?://[^\n]*\n\s*)*OPENQASM ")


@with_xlsx
def circuit(
    model_path: ModelPath,
    output: Annotated[
        str | None, Option("-o", "--output", metavar="FILE", help="Write the program here. [default: print it]")
    ] = None,
    steps: Annotated[
        int | None, Option(metavar="N", help="Language model: the symbols to measure, with the end. [default: 8]")
    ] = None,
    source: Annotated[
        str | None, Option(metavar="SENTENCE", help="Transducer: prepare this, and measure after U.")
    ] = None,
    shots: Annotated[
        int | None, Option(metavar="N", min=1, help="Run it N times on Qiskit Aer, and print the counts instead.")
    ] = None,
    seed: Annotated[int | None, Option(min=0, help="Repeats the shots.")] = None,
) -> None:
    """Export a small language model, or a paper transducer's U, as OpenQASM 3. Needs the qiskit extra."""
    from bornlm import circuits
    from bornlm.model import LanguageModel
    from bornlm.model_kinds import load_any

    if seed is not None and shots is None:
        raise BornlmError("--seed needs --shots; the circuit itself is always the same")
    if output is not None:
        check_output(output, PROGRAM_FILE, model_path)
    model = load_any(model_path)
    exported = circuits.circuit(model, steps=steps, source=source)
    counts = None if shots is None else exported.run(shots, seed)
    if output is not None:
        replace_file(output, exported.qasm().encode(), PROGRAM_FILE)
        note(f"Saved {output}, a circuit on {exported.qiskit.num_qubits} qubits.")
    elif counts is None:
        sys.stdout.write(exported.qasm())
    if counts is not None:
        join = SEPARATORS[model.vocabulary.unit if isinstance(model, LanguageModel) else "token"].join
        ranked = sorted(counts, key=lambda outcome: (-counts[outcome], outcome))
        print_header(["outcome", "count"], numbers=["count"])
        print_columns([list(map(join, ranked)), [str(counts[outcome]) for outcome in ranked]])
