"""The product of a model and an acceptor, and exact sums over its paths.

`operators` and `backoff` prepare a model once. `product` and `schedule` pair it with an acceptor in a `graph`, and
`solver` finds the backward sums, which are called environments. `conditioning` does all that in turn. `forward` and
`prefixes` read the result.

Where that is too slow, a beam search is built from `beam`, `beam_tree` and `beam_histories`.
"""
