"""Test perplexity of a default model mixed with a KenLM n-gram, the weight being fitted on dev."""

import tempfile
from pathlib import Path

from common import UNITS, Data, parser, print_table, read_data, timed
from ngram import Ngram, train_ngram

import bornlm
from bornlm.speech import mix


def row(data: Data, model: bornlm.LanguageModel, arpa: Path) -> list[str]:
    mixture = mix(model, arpa, dev=data.dev)
    parts = {name: part.perplexity for name, part in mixture.evaluate_parts(data.test).items()}
    peer = Ngram(data, arpa).perplexity(data.test)  # KenLM's own figure
    seconds = timed(lambda: mixture.logprob(data.test), 5)[1]
    return [
        data.name,
        *(f"{value:.3f}" for value in (peer, parts["model"], parts["mixture"])),
        f"{mixture.weight:.2f}",
        f"{1 - parts['mixture'] / peer:.1%}",
        f"{data.tokens(data.test) / seconds / 1e6:.2f}",
    ]


def main() -> None:
    arguments = parser(__doc__)
    arguments.add_argument("--lmplz", default="lmplz", help="KenLM's trainer")
    arguments.add_argument("--order", type=int, default=6)
    arguments.add_argument("--models", type=Path, help="a folder of CORPUS.bornlm, to use instead of training")
    options = arguments.parse_args()

    def model(data: Data) -> bornlm.LanguageModel:
        if options.models:
            return bornlm.load(options.models / f"{data.name}.bornlm")
        return bornlm.train(data.train, data.dev, unit=data.unit)

    with tempfile.TemporaryDirectory() as folder:
        print_table(
            ["Corpus", "KenLM", "bornlm", "Mixture", "Our weight", "Below KenLM", "Mixture, M tokens/s"],
            (
                row(data, model(data), train_ngram(data, options.order, options.lmplz, Path(folder)))
                for data in (read_data(options.data, name) for name in UNITS)
            ),
        )


if __name__ == "__main__":
    main()
