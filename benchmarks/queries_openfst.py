"""Pattern probabilities on english-phones, beside OpenFst on an n-gram. Needs pynini, which brings pywrapfst.

OpenFst composes the pattern's automaton with the n-gram's, and sums the paths in the log semiring, in double precision.
Neither side's time includes building or loading its model.
"""

import math
from functools import partial
from typing import Any

import numpy as np
import pywrapfst as fst
from common import parser, print_table, read_data, timed

import bornlm

PATTERNS = ["s t ɹ .*", "k . t . ɡ . ɹ i", ".* s t ɹ .*"]
DELTA = 1e-7  # OpenFst stops when no sum changes by more than this in its logarithm
ARC_TYPE = "log64"


def machine(states: int, start: int, arcs: list[tuple[int, int, int, float]]) -> Any:
    """Each arc is a source, a target, a label and a probability. The last state is final."""
    result = fst.VectorFst(ARC_TYPE)
    result.add_states(states)
    result.set_start(start)
    result.set_final(states - 1)
    for source, target, label, probability in arcs:
        result.add_arc(source, fst.Arc(label, label, fst.Weight(ARC_TYPE, -math.log(probability)), target))
    return result.arcsort()


def ngram_machine(model: bornlm.LanguageModel) -> Any:
    """With an arc for every context and symbol, since empty arcs that back off would count many paths twice."""
    automaton, last, unknown = model.instrument.automaton, model.instrument.contexts, model.vocabulary.unknown
    arcs = []
    for context in range(last):
        entries, weights = automaton.row(context)
        weights, targets = (weights / weights[:unknown].sum()).tolist(), automaton.targets[entries].tolist()
        arcs += [(context, targets[w] if w else last, w + 1, weights[w]) for w in range(unknown)]
    return machine(last + 1, model.instrument.start_context, arcs)


def openfst_probability(ngram: Any, pattern: Any) -> float:
    product = fst.compose(pattern, ngram, connect=False)
    return math.exp(-float(fst.shortestdistance(product, delta=DELTA, reverse=True)[product.start()]))


def pattern_machine(model: bornlm.LanguageModel, text: str) -> Any:
    acceptor = model.compile(text).acceptor
    targets = acceptor.table[:, acceptor.column_of]
    arcs = [(q, int(targets[q, w]), w + 1, 1.0) for q, w in np.argwhere(targets >= 0).tolist()]
    arcs += [(q, len(acceptor), 1, 1.0) for q in np.flatnonzero(acceptor.accepting).tolist()]
    return machine(len(acceptor) + 1, 0, arcs)


def first_query(model: bornlm.LanguageModel, text: str) -> float:
    return bornlm.LanguageModel(model.vocabulary, model.instrument).probability(text)


def main() -> None:
    data = read_data(parser(__doc__).parse_args().data, "english-phones")
    train = partial(bornlm.train, data.train, data.dev)
    models = {"4-gram": train(memory=1, order=4), "`--size small`": train(size="small")}
    ngram = models["4-gram"]
    automaton = ngram_machine(ngram)
    runs = [timed(partial(openfst_probability, automaton, pattern_machine(ngram, text))) for text in PATTERNS]
    rows = [["OpenFst, 4-gram", f"{ngram.perplexity(data.test):.2f}", *(f"{seconds:.3f}" for _, seconds in runs)]]
    for name, model in models.items():
        times = (timed(partial(first_query, model, text), 3)[1] for text in PATTERNS)
        rows.append([f"bornlm, {name}", f"{model.perplexity(data.test):.2f}", *(f"{each:.3f}" for each in times)])
    print_table(["System", "Perplexity", *(f"`{text}`" for text in PATTERNS)], rows)
    gap = max(abs(found / ngram.probability(text) - 1) for text, (found, _) in zip(PATTERNS, runs, strict=True))
    print(f"On the 4-gram, the two differ by at most {gap:.1g} of the probability.")


if __name__ == "__main__":
    main()
