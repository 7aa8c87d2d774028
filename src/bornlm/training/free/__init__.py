"""The `free` family: any operators that satisfy the constraint."""

import numpy as np

from bornlm.compute.planes import padded
from bornlm.compute.threads import thread_count
from bornlm.training.batches import WINDOW
from bornlm.training.free.cpu_learner import CpuLearner
from bornlm.training.free.parameters import initial_parameters
from bornlm.training.learner import LanguageLearner, Workload
from bornlm.training.pairs import Pairs
from bornlm.training.settings import Settings


def make_learner(settings: Settings, pairs: Pairs, workload: Workload, random: np.random.Generator) -> LanguageLearner:
    parameters = initial_parameters(pairs, settings.memory, settings.rank, workload.steps, random)
    if settings.backend == "numba":
        return CpuLearner(parameters, workload.lanes, workload.threads)
    from bornlm.training.free.torch_learner import TorchLearner

    return TorchLearner(parameters, workload.lanes, settings.device)


def bytes_needed(settings: Settings, symbols: int, slots: int) -> float:
    """The peak, for this many pairs that occur. Saving holds three copies of the dense table."""
    plane, threads, contexts = 4 * padded(settings.memory) ** 2, thread_count(), settings.contexts or symbols
    block, copies = 2 * settings.rank * plane, 3 if settings.backend == "numba" else 10
    table = contexts * symbols * (copies * block + 64)
    return (
        table
        + (min(slots, contexts * symbols) * (threads + 6) + symbols * (2 * threads + 4)) * block
        + threads * WINDOW * plane
    )
