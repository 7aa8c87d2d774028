"""The forward and backward kernel beside BLAS, and the training step beside our own plain torch path."""

from functools import partial

import numpy as np
import torch
from common import UNITS, parser, print_table, read_data, timed
from threadpoolctl import threadpool_limits

import bornlm
from bornlm.compute import planes
from bornlm.compute.threads import thread_count
from bornlm.instrument.gradient import Batch, Sweep

RANK, SLOTS, LENGTH = 2, 1500, 200


def blas_rate(threads: int) -> float:
    """GFLOP/s of cgemm on large matrices, in the quicker of numpy's and torch's libraries."""
    matrix = np.full((1536, 1536), 1 + 1j, np.complex64)
    torch.set_num_threads(threads)
    with threadpool_limits(threads):
        seconds = min(timed(lambda m=m: m @ m, 3)[1] for m in (torch.from_numpy(matrix), matrix))
    return 8 * len(matrix) ** 3 / seconds / 1e9


def kernel_row(memory: int, threads: int, blas: float) -> list[object]:
    """Counts the work that is done: 16 r real products a token, not the 20 r of 5 r plain complex ones."""
    random, windows = np.random.default_rng(0), 40
    operators = planes.pad(random.standard_normal((SLOTS, RANK, 2, memory, memory)) / np.sqrt(16 * memory))
    zipf = 1 / np.arange(1, SLOTS + 1)
    slots = random.choice(SLOTS, windows * LENGTH, p=zipf / zipf.sum()).astype(np.int32)
    starts, none = np.arange(windows) * LENGTH, np.full(windows, -1)
    sweep = Sweep(operators, planes.pack(np.eye(memory) / memory), LENGTH, threads)
    batch = Batch(starts, starts + LENGTH, np.ones(windows), none, none)
    seconds = timed(partial(sweep.run, batch, slots, planes.zeros(1, memory, memory)), 10)[1]
    products = RANK * 16 * LENGTH * windows
    flops = products * 2 * memory**3 / seconds / 1e9
    return [memory, threads, f"{len(slots) / seconds / 1e3:,.0f}", f"{flops:.0f}", f"{blas:.0f}", f"{flops / blas:.0%}"]


def main() -> None:
    options = parser(__doc__).parse_args()
    blas = {threads: blas_rate(threads) for threads in sorted({1, thread_count()})}
    print_table(
        ["D", "Cores", "Thousand tokens/s", "GFLOP/s", "cgemm GFLOP/s", "Share"],
        (kernel_row(memory, threads, blas[threads]) for threads in blas for memory in (8, 16, 32)),
    )
    rows = []
    for name in ("english-phones", "english-tags", "names"):
        data = read_data(options.data, name)
        seconds = []
        for backend in ("numba", "torch"):
            train = partial(bornlm.train, unit=UNITS[name], epochs=1, backend=backend)
            train(data.train[:10], data.train[:10])
            seconds.append(timed(partial(train, data.train, data.dev[:10]))[1])
        rows.append([name, *(f"{s:.2f}" for s in seconds), f"{seconds[1] / seconds[0]:.1f}"])
    print_table(["Corpus", "An epoch with the kernels, s", "In plain torch, s", "Ratio"], rows)


if __name__ == "__main__":
    main()
