"""Times the factorisations beside PyTorch's, in one process and in turns.

Each time is the median of an eager call and its wait, with the check for a bad matrix.
"""

from __future__ import annotations

import argparse
import statistics
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np
import torch

from c_api import Array, Library, Tensor

CASES = ((1, 1024), (1000, 32))  # The batch, and the size.
TURNS = 3
CALLS_PER_TURN = 20
# PyTorch's threads spin for a while after a call, and would take the processors from Tenon's.
PAUSE_SECONDS = 0.3


def time_in_turns(ours: Callable[[], None], theirs: Callable[[], None]) -> list[float]:
    times: list[list[float]] = [[], []]
    for _ in range(TURNS):
        for call, seconds in zip((ours, theirs), times, strict=True):
            time.sleep(PAUSE_SECONDS)
            for _ in range(CALLS_PER_TURN):
                start = time.perf_counter()
                call()
                seconds.append(time.perf_counter() - start)
    return [statistics.median(seconds) for seconds in times]


def compare(library: Library, device: str, op: str, matrices: Array) -> None:
    a = Tensor.copy_of(library, matrices)
    peer = torch.from_numpy(matrices).to(device)
    options = [0] if op == "cholesky" else []

    def ours() -> None:
        Tensor(library, library.make(f"tenon_{op}", a.handle, *options))
        library.call("tenon_device_synchronize", library.device)

    def theirs() -> None:
        getattr(torch.linalg, op)(peer)
        if peer.is_cuda:
            torch.cuda.synchronize()

    our_time, their_time = time_in_turns(ours, theirs)
    print(
        f"{op} of {matrices.dtype}{list(matrices.shape)}: {1e3 * our_time:.2f} ms, and PyTorch"
        f" {1e3 * their_time:.2f} ms: {their_time / our_time:.2f} times its speed",
        flush=True,
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--library", type=Path, default=Path("build/dev/lib/libtenon.so"))
    parser.add_argument("--device", default="cpu")
    parser.add_argument("--threads", type=int, default=2)
    arguments = parser.parse_args()
    library = Library(arguments.library, arguments.threads, arguments.device)
    torch.set_num_threads(arguments.threads)
    for op in ("cholesky", "inv"):
        for batch, size in CASES:
            x = np.random.default_rng(0).standard_normal((batch, size, size))
            matrices = x @ x.transpose(0, 2, 1) / size + np.eye(size)
            for dtype in ("float32", "float64"):
                compare(library, arguments.device, op, matrices.astype(dtype))


if __name__ == "__main__":
    main()
