"""`bornlm export`"""

from typing import Annotated

from typer import Option

import bornlm
from bornlm.cli.mixing import NgramUnit
from bornlm.cli.options import ModelPath
from bornlm.cli.output import note
from bornlm.cli.saving import check_output

KENLM_ORDER = 6


def export(
    model_path: ModelPath,
    output: Annotated[str, Option("-o", "--output", metavar="FILE", help="The ARPA file; a name in .gz is packed.")],
    space: Annotated[
        str | None, Option(metavar="WORD", help="The word to write for a character model's space. [default: ▁]")
    ] = None,
    unit: NgramUnit = None,
) -> None:
    """Write a model that was trained with --memory 1 as an ARPA file, for KenLM, Kaldi and other toolkits."""
    from bornlm.instrument.arpa.source import ARPA_FILE

    check_output(output, ARPA_FILE, model_path)
    counts = bornlm.load(model_path, unit=unit).export_arpa(output, space=space)
    note(f"Saved {output}, a {len(counts)}-gram model with {sum(counts):,} entries.")
    if len(counts) > KENLM_ORDER:
        note(f"KenLM reads orders up to {KENLM_ORDER} unless it is built for more; train with --order to set one.")
