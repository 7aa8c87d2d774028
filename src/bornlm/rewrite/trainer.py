"""Training a transducer, from the pairs to the finished model."""

from collections.abc import Iterable
from dataclasses import replace
from typing import Any

from threadpoolctl import threadpool_limits

from bornlm import storage
from bornlm.errors import yes_or_no
from bornlm.fitting.checkpoint import checkpoint_at
from bornlm.fitting.loop import conclude
from bornlm.fitting.progress import Progress
from bornlm.fitting.settings import with_keywords_of
from bornlm.rewrite.choice import choose_family
from bornlm.rewrite.paper.training import train_paper
from bornlm.rewrite.routed.training import train_routed
from bornlm.rewrite.sentences import NOUNS, Pair, check_segmented, vocabulary_of, word_pairs
from bornlm.rewrite.settings import TransducerSettings
from bornlm.rewrite.task import TrainingTask
from bornlm.rewrite.transducer import Transducer


@with_keywords_of(TransducerSettings)
def train(
    pairs: Iterable[Pair],
    dev: Iterable[Pair] | None = None,
    *,
    checkpoint: storage.PathLike | None = None,
    resume: bool = False,
    progress: bool = False,
    **options: Any,
) -> Transducer:
    """Train a transducer on (source, target) pairs, each side a line or a list of words.

    Args:
        dev: Pairs that choose the best epoch. Without them, some are held out of all but a small corpus.
        checkpoint: A file that is rewritten as training goes. With `resume`, training goes on from it; without, the
            file of an unfinished run is refused.
        progress: Show each epoch's fit on standard error.

    After Ctrl-C it warns and returns the best model so far, whose `training["interrupted"]` is true. So it does
    after a NaN late in training, with `training["diverged"]`.
    """
    settings = TransducerSettings(**options)
    resume, progress = yes_or_no("resume", resume), yes_or_no("progress", progress)
    units = settings.source_unit or "token", settings.target_unit or "token"
    checked, held_out = word_pairs(pairs, *units), None if dev is None else word_pairs(dev, *units)
    sources, targets = zip(*checked, strict=True)
    for side, sentences, unit in (("source", sources, settings.source_unit), ("target", targets, settings.target_unit)):
        if unit is None:
            check_segmented(sentences, side, len(set(sources)))
    fingerprint = 0 if checkpoint is None else storage.checksum(repr((settings, checked, held_out)), {})
    saving = checkpoint_at(checkpoint, fingerprint, resume)
    source, target = map(vocabulary_of, (sources, targets), units)
    shown = Progress(progress, "error" if settings.family == "paper" else "perplexity")
    task = TrainingTask(checked, held_out, source, target, settings, saving, shown)
    shown.note(
        f"Read {len(checked):,} pairs, with {len(source.symbols):,} source {NOUNS[source.unit]}s "
        f"and {len(target.symbols):,} target {NOUNS[target.unit]}s."
    )
    # On products as small as a miniature grammar's, BLAS's threads cost more than they give.
    with threadpool_limits(1 if len(source) + len(target) < 150 else None, "blas"):
        model = _train_family(task)
    conclude(model.training, saving)
    return replace(model, training={"pairs": len(checked), "seed": settings.seed, **model.training})


def _train_family(task: TrainingTask) -> Transducer:
    family: str | None = task.settings.family
    if family is None:
        family, reason = choose_family(task)
        task.progress.note(f"Chose the {family} family, since {reason}.")
    if family == "joint":
        from bornlm.rewrite.joint.training import train_joint  # it needs numba, which is slow to import

        return train_joint(task)
    return train_paper(task) if family == "paper" else train_routed(task)
