"""Looking ahead: environments pulled back through operators.

The environment E of a node says what is still to come: tr(rho E) is the probability that a sequence in state rho
there goes on to match. It is held as a packed matrix times exp(scale), so that no probability underflows.
"""

from typing import NamedTuple

import numpy as np
from numpy import ndarray as Array

from bornlm.compute.algebra import adjoint, assign, dot
from bornlm.compute.jit import helper
from bornlm.compute.vector import multiply_adjoint, multiply_packed


class Outlook(NamedTuple):
    """A graph with its environments, and one thread's scratch space."""

    operators: Array  # (contexts * symbols, rank, 2, P, P)
    contexts: Array  # of each node
    targets: Array  # (nodes, symbols), negative where there is no edge
    environments: Array
    scales: Array
    effects: Array  # a cache: edge e has the place e % len(effects)
    holders: Array  # the edge that is in each place, or -1
    work: Array  # (2, 2, P, P)


@helper
def pull(out: Array, environment: Array, operators: Array, work: Array) -> None:
    """One step back: out = sum_a K_a environment K_a^H, both packed."""
    for a in range(len(operators)):
        adjoint(work[1], operators[a])
        multiply_packed(work[0], environment, work[1], False)
        multiply_adjoint(out, work[1], work[0], a > 0)


@helper
def edge_weight(outlook: Outlook, node: int, symbol: int, state: Array) -> float:
    """tr(state F) in the scale of the node, F being the environment after the edge, pulled back through it."""
    symbols = outlook.targets.shape[1]
    edge = node * symbols + symbol
    place = edge % len(outlook.effects)
    effect = outlook.effects[place]
    if outlook.holders[place] != edge:
        target = outlook.targets[node, symbol]
        operators = outlook.operators[outlook.contexts[node] * symbols + symbol]
        pull(effect, outlook.environments[target], operators, outlook.work)
        assign(effect, effect, np.exp(outlook.scales[target] - outlook.scales[node]))
        outlook.holders[place] = edge
    return dot(state, effect)
