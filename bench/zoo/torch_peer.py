"""The peer on a GPU: torch.compile with frozen weights, replayed as a CUDA graph.

Compiling the zoo takes an hour or two of processor time, so the peer's figures are kept in
peer_times.json, for each card and version of PyTorch. Processes compile side by side, and then
take the GPU one at a time.
"""

from __future__ import annotations

import json
import multiprocessing
import os
import queue
import statistics
import sys
import time
from collections.abc import Sequence
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from contextlib import ExitStack
from dataclasses import asdict
from pathlib import Path

import onnx
import torch

from zoo import fixtures, recipes
from zoo.cases import Case, Measurement, median_us

KEPT_TIMES = Path(__file__).with_name("peer_times.json")
DTYPES = {"f16": torch.float16, "f32": torch.float32}
IMAGE_RANK = 4
ROUNDS, TURN_SECONDS = 3, 0.025


class CompiledCase:
    def __init__(self, case: Case) -> None:
        dtype = DTYPES[case.precision]
        self.case = case
        self.model = recipes.build(case.name).to("cuda", dtype)
        self.inputs = fixtures.placed(recipes.make_inputs(case.name, case.batch), "cuda", dtype)
        for tensor in (*self.model.parameters(), *self.inputs):
            if tensor.dim() == IMAGE_RANK:  # The layout that cuDNN runs fastest.
                tensor.data = tensor.data.contiguous(memory_format=torch.channels_last)

        self.compiled = torch.compile(self.model, dynamic=False, options={"freezing": True})
        for _ in range(2):
            self.compiled(*self.inputs)
        self.graph = torch.cuda.CUDAGraph()
        with torch.cuda.graph(self.graph):
            self.output = self.compiled(*self.inputs)

    def replay_and_wait(self) -> None:
        self.graph.replay()
        torch.cuda.synchronize()

    def measure(self) -> Measurement:
        times = [median_us(self.replay_and_wait, TURN_SECONDS) for _ in range(ROUNDS)]
        error = self.case.error_of(self.output.float().cpu().numpy())
        return Measurement(round(statistics.median(times), 1), float(f"{error:.2g}"))


# The cases that this worker process has compiled.
compiled_cases: list[CompiledCase] = []


def set_up_worker() -> None:
    fixtures.set_up_pytorch()
    torch.backends.cudnn.benchmark = True
    torch._dynamo.config.recompile_limit = torch._dynamo.config.accumulated_recompile_limit


def compile_in_worker(case: Case) -> None:
    try:
        compiled_cases.append(CompiledCase(case))
    except Exception as error:  # The report lists the cases that have no peer.
        print(f"{case}: torch.compile failed: {error!r:.300}", file=sys.stderr)
    torch.cuda.empty_cache()


def measure_in_worker() -> dict[str, Measurement]:
    return {str(compiled.case): compiled.measure() for compiled in compiled_cases}


def node_count(model: Path) -> int:
    return len(onnx.load(model, load_external_data=False).graph.node)


def measure(cases: Sequence[Case], deadline: float) -> dict[str, Measurement]:
    """No compilation begins after the deadline. The largest graphs go first."""
    sizes = {model: node_count(model) for model in {case.model for case in cases}}
    waiting: queue.SimpleQueue[Case | None] = queue.SimpleQueue()
    for case in sorted(cases, key=lambda case: -sizes[case.model]):
        waiting.put(case)

    def feed(worker: ProcessPoolExecutor) -> None:
        waiting.put(None)
        while (case := waiting.get()) and time.monotonic() < deadline:
            worker.submit(compile_in_worker, case).result()

    os.environ["TORCHINDUCTOR_COMPILE_THREADS"] = "1"
    context = multiprocessing.get_context("spawn")
    count = min(len(cases), len(os.sched_getaffinity(0)))
    measured: dict[str, Measurement] = {}
    with ExitStack() as stack:
        workers = [
            stack.enter_context(ProcessPoolExecutor(1, context, set_up_worker))
            for _ in range(count)
        ]
        with ThreadPoolExecutor(count) as feeders:
            list(feeders.map(feed, workers))
        for worker in workers:
            measured |= worker.submit(measure_in_worker).result()
        with ThreadPoolExecutor(count) as closers:  # Each takes seconds to exit.
            closers.map(ProcessPoolExecutor.shutdown, workers)
    return measured


def describe() -> str:
    return f"{torch.cuda.get_device_name()}, PyTorch {torch.__version__}"


def figures(cases: Sequence[Case], deadline: float) -> dict[str, Measurement]:
    """Those that are kept for this card, and new ones for the cases that have none."""
    everything = json.loads(KEPT_TIMES.read_text())
    kept = everything.setdefault(describe(), {})
    missing = [case for case in cases if str(case) not in kept]
    if missing and time.monotonic() < deadline:
        kept |= {name: asdict(figure) for name, figure in measure(missing, deadline).items()}
        KEPT_TIMES.write_text(json.dumps(everything, indent=1, sort_keys=True) + "\n")
    return {name: Measurement(**figure) for name, figure in kept.items()}
