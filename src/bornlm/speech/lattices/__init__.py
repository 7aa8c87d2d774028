"""Rescoring whole lattices.

`kaldi` and `slf` read each `lattice`. `words` fits it to a model, `old_ngram` takes the first pass's model out of it,
and `spelling` turns it into an acceptor over the model's symbols. `rescorer` solves that exactly. `paths` has the
searches that need no model, and `reports` counts errors and tunes the weights.
"""
