"""The product of a model and an acceptor, and exact sums over its paths.

`operators` and `sum_graph` prepare a model once. `product` pairs it with an acceptor, and `solver` finds the backward
sums, which are called environments. `conditioning` does all that in turn. `forward` and `prefixes` read the result.
"""

from bornlm.inference.conditioning import ConditionedModel, Conditioner

__all__ = ["ConditionedModel", "Conditioner"]
