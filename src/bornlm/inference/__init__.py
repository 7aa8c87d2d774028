"""The product of a model and an acceptor, and exact sums over its paths.

`operators` and `sum_graph` prepare a model once. `product` pairs it with an acceptor, and `solver` finds the backward
sums, which are called environments. `conditioning` does all that in turn. `forward` and `prefixes` read the result.

Where that is too slow, a beam search is built from `beam`, `beam_tree` and `beam_histories`.
"""
