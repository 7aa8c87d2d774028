"""The training curve."""

from typing import TYPE_CHECKING

from bornlm.errors import BornlmError
from bornlm.model_kinds import Model, wrong_kind
from bornlm.views.figures import BLUE, GREY, ORANGE, new_figure

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_MEASURES = {"perplexities": "perplexity", "errors": "error, 1 − |⟨target|output⟩|²"}


def plot_training(model: Model) -> "Figure":
    """Each epoch's training and dev perplexity; for a `paper` transducer, its error."""
    if not isinstance(model, Model):
        raise wrong_kind(model, "a training curve needs a model")
    record = model.training
    measure = next((name for name in _MEASURES if record.get(f"train_{name}")), None)
    if measure is None:
        raise BornlmError("this model records no finished epoch of training, so it has no curve")
    train, dev = record[f"train_{measure}"], record.get(f"dev_{measure}") or []

    figure = new_figure(6.4, 4)
    axes = figure.subplots()
    for values, colour, label in ((train, BLUE, "training, during the epoch"), (dev, ORANGE, "dev, after it")):
        if values:
            marker = "o" if len(values) <= 40 else None
            axes.plot(range(1, len(values) + 1), values, color=colour, marker=marker, markersize=4, label=label)
    if dev and (best := record.get("best_epoch")) is not None:
        axes.axvline(best, color=GREY, linestyle=":", label=f"best epoch: {best}" + " (untrained)" * (best == 0))
    if 0 < 10 * min(train + dev) < max(train + dev):
        axes.set_yscale("log")
    axes.set(xlabel="epoch", ylabel=_MEASURES[measure])
    axes.locator_params("x", integer=True, min_n_ticks=1)
    axes.grid(alpha=0.25)
    axes.spines[["top", "right"]].set_visible(False)
    axes.legend(frameon=False)
    return figure
