"""Training a transducer, from the pairs to the finished model."""

from collections.abc import Iterable
from dataclasses import replace

from threadpoolctl import threadpool_limits

from bornlm import storage
from bornlm.rewrite.paper.preparation import Preparation
from bornlm.rewrite.paper.training import train_paper
from bornlm.rewrite.routed.training import train_routed
from bornlm.rewrite.sentences import Pair, vocabulary_of, word_pairs
from bornlm.rewrite.task import Family, Task, TransducerSettings
from bornlm.rewrite.transducer import Transducer
from bornlm.training.loop import checkpoint_at, warn_if_interrupted
from bornlm.training.progress import Progress


def train(
    pairs: Iterable[Pair],
    dev: Iterable[Pair] | None = None,
    *,
    family: Family = "routed",
    routes: int | None = None,
    channels: int | None = None,
    feedback: int | None = None,
    extra_states: int | None = None,
    preparation: Preparation | None = None,
    epochs: int | None = None,
    seed: int = 0,
    checkpoint: storage.PathLike | None = None,
    resume: bool = False,
    progress: bool = False,
) -> Transducer:
    """Train a transducer on (source, target) pairs, each side a line or a list of words.

    Args:
        dev: Pairs that choose the best epoch. Without them, the routed family holds some out of a large corpus.
        routes, channels, feedback: The routed family's size; `feedback` is its filter's width, or 0 for no filter.
            Whichever is not given is chosen by how well the model fits.
        extra_states: The paper family's unmeasured basis states for each word: 1 by default, and 0 in Chen's model.
        preparation: The paper family's preparation operator; by default, Chen's equation (7.1).
        epochs: The most epochs of one attempt.
        checkpoint: A file that is rewritten as training goes. With `resume`, training goes on from it.
        progress: Show each epoch's fit on standard error.

    After Ctrl-C it warns and returns the best model so far, whose `training["interrupted"]` is true.
    """
    settings = TransducerSettings(family, routes, channels, feedback, extra_states, preparation, epochs, seed)
    checked, held_out = word_pairs(pairs), None if dev is None else word_pairs(dev)
    fingerprint = 0 if checkpoint is None else storage.checksum(repr((settings, checked, held_out)), {})
    saving = checkpoint_at(checkpoint, fingerprint, resume)
    source, target = map(vocabulary_of, zip(*checked, strict=True))
    shown = Progress(progress, "error" if family == "paper" else "perplexity")
    task = Task(checked, held_out, source, target, settings, saving, shown)
    shown.note(
        f"Read {len(checked):,} pairs, with {len(source.symbols):,} source and {len(target.symbols):,} target words."
    )
    # On products as small as a miniature grammar's, BLAS's threads cost more than they give.
    with threadpool_limits(1 if len(source) + len(target) < 150 else None, "blas"):
        model = train_paper(task) if family == "paper" else train_routed(task)
    warn_if_interrupted(model.training)
    return replace(model, training={"pairs": len(checked), "seed": settings.seed, **model.training})
