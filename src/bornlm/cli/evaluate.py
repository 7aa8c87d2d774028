"""`bornlm eval`"""

from collections import defaultdict

import bornlm
from bornlm.cli.flags import flags_for
from bornlm.cli.mixing import Mix, MixDev, NgramPath, NgramSpace, NgramUnit, load_mixed
from bornlm.cli.options import Device, InputPath, Json, ModelPath, with_layout
from bornlm.cli.output import print_summary
from bornlm.text import Layout, read_chunks, source_name


@with_layout("counts", "log_counts", "keep_empty")
@flags_for(weight="--mix", dev="--mix-dev", space="--ngram-space")
def evaluate(
    model_path: ModelPath,
    file: InputPath,
    as_json: Json = False,
    ngram: NgramPath = None,
    mix: Mix = None,
    mix_dev: MixDev = None,
    ngram_space: NgramSpace = None,
    unit: NgramUnit = None,
    device: Device = "cpu",
    *,
    layout: Layout,
) -> None:
    """Measure a model's perplexity on a file. As in KenLM, each sequence's end counts as a token."""
    model = load_mixed(model_path, ngram, mix, mix_dev, ngram_space, layout, unit)
    totals: defaultdict[str, bornlm.Evaluation] = defaultdict(bornlm.Evaluation)
    for chunk in read_chunks(file, layout, model.vocabulary, every_row=False):
        if isinstance(model, bornlm.LanguageModel):
            totals["model"] += model.evaluate(chunk.corpus, device=device)
        else:
            for name, part in model.evaluate_parts(chunk.corpus, device=device).items():
                totals[name] += part
    if not totals["model"].tokens:
        raise bornlm.BornlmError(f"{source_name(file)} holds no sequences")
    if isinstance(model, bornlm.LanguageModel):
        summary = totals["model"].summary()
    else:
        summary = totals.pop("mixture").summary() | {"mix": model.weight}
        for name, part in totals.items():
            summary[f"{name}_perplexity"] = part.perplexity
            summary[f"{name}_perplexity_without_oov"] = part.perplexity_without_oov
    print_summary(summary, as_json)
