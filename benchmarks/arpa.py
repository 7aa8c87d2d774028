"""Loading, scoring and writing ARPA files beside KenLM. lmplz makes the files."""

import tempfile
from pathlib import Path

import numpy as np
from common import Data, parser, print_table, read_data, run_python, timed
from ngram import Ngram, train_ngram

import bornlm

ORDERS = {"english-phones": 6, "english-sentences": 4, "dictionary-prose": 4}
HEADER = [
    *("Corpus", "n-grams, M", "Load, s", "KenLM's", "Peak, MB", "KenLM's"),
    *("Score, M tokens/s", "KenLM's", "Export, s", "Largest difference"),
]


def row(data: Data, path: Path) -> list[str]:
    model, loading = timed(lambda: bornlm.load(path), 3)
    peer, peer_loading = timed(lambda: Ngram(data, path), 3)
    peaks = [
        run_python("-c", f"import {package}; {package}.{loader}({str(path)!r})")[1]
        for package, loader in (("bornlm", "load"), ("kenlm", "Model"))
    ]
    speeds = [data.tokens(data.test) / timed(lambda m=m: m.logprob(data.test), 5)[1] / 1e6 for m in (model, peer)]
    copy = path.with_name("exported.arpa")
    counts, exporting = timed(lambda: model.export_arpa(copy), 2)
    ours = -np.concatenate(model.surprisal(data.test))
    difference = max(np.abs(ours - token_logprobs(ngram, data)).max() for ngram in (peer, Ngram(data, copy)))
    return [
        data.name,
        *(f"{value:.2f}" for value in (sum(counts) / 1e6, loading, peer_loading)),
        *(f"{peak:.0f}" for peak in peaks),
        *(f"{value:.2f}" for value in (*speeds, exporting)),
        f"{difference:.0e}",
    ]


def token_logprobs(ngram: Ngram, data: Data) -> np.ndarray:
    return np.log(10) * np.array([score for line in data.test for score, _, _ in ngram.model.full_scores(line)])


def main() -> None:
    arguments = parser(__doc__)
    arguments.add_argument("--lmplz", default="lmplz", help="KenLM's trainer")
    arguments.add_argument("--corpora", nargs="+", choices=ORDERS, default=list(ORDERS))
    options = arguments.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        corpora = (read_data(options.data, name, "token") for name in options.corpora)
        print_table(
            HEADER, (row(data, train_ngram(data, ORDERS[data.name], options.lmplz, Path(folder))) for data in corpora)
        )


if __name__ == "__main__":
    main()
