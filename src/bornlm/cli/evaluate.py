"""`bornlm eval`"""

import bornlm
from bornlm.cli.options import InputPath, Json, ModelPath, with_layout
from bornlm.cli.output import print_summary
from bornlm.text import Layout, read_chunks, source_name


@with_layout("counts", "log_counts", "keep_empty")
def evaluate(model_path: ModelPath, file: InputPath, as_json: Json = False, *, layout: Layout) -> None:
    """Measure a model's perplexity on a file. As in KenLM, each sequence's end counts as a token."""
    model = bornlm.load(model_path)
    chunks = read_chunks(file, layout, model.vocabulary, every_row=False)
    total = sum((model.evaluate(chunk.corpus) for chunk in chunks), bornlm.Evaluation())
    if not total.tokens:
        raise bornlm.BornlmError(f"{source_name(file)} holds no sequences")
    print_summary(total.summary(), as_json)
