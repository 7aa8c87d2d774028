"""The probabilities of some of the next symbols, for a search in which only those can follow."""

from numpy import ndarray as Array

from bornlm.compute.bisection import first_above
from bornlm.compute.jit import helper
from bornlm.instrument.step import InstrumentArrays, States, trace_after


@helper
def some_probabilities(model: InstrumentArrays, states: States, slot: int, symbols: Array, out: Array) -> None:
    """`probability` for each of `symbols`, which rise and are not set aside, in one walk through the contexts."""
    automaton, context, backoff = model.automaton, states.contexts[slot], states.known_shares[slot]
    for n in range(len(symbols)):
        out[n] = -1.0
    while automaton.parents[context] >= 0:
        stop, n = automaton.rows[context + 1], 0
        entry = first_above(automaton.symbols, automaton.rows[context], stop, symbols[0] - 1)
        while entry < stop and n < len(symbols):
            listed, wanted = automaton.symbols[entry], symbols[n]
            if listed == wanted and out[n] < 0:
                trace = trace_after(model, states, slot, automaton.operators[entry])
                out[n] = backoff * automaton.weights[entry] * trace
            entry, n = entry + (listed <= wanted), n + (wanted <= listed)
        backoff, context = backoff * automaton.backoffs[context], automaton.parents[context]
    for n, symbol in enumerate(symbols):
        if out[n] < 0:
            entry = automaton.rows[context] + symbol
            out[n] = backoff * automaton.weights[entry] * trace_after(model, states, slot, automaton.operators[entry])
