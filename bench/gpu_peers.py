"""Times `tenon bench` beside PyTorch on one GPU, and checks each answer against float64.

A time is the median of a launch and its wait, with the inputs already on the device. The cases
are exported and compiled side by side, in a process each, and then take the GPU in turn.
"""

from __future__ import annotations

import argparse
import json
import multiprocessing
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import Future, ProcessPoolExecutor
from contextlib import ExitStack
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any, ClassVar

import torch

import check_models
import export_models
import models

IMAGE_RANK = 4
WARM_UP_RUNS = 20
TIMED_RUNS = 300

Step = Callable[[], object]


@dataclass(frozen=True)
class Precision:
    dtype: torch.dtype
    tenon_option: str
    tolerance: float  # Of the relative L2 error.


PRECISIONS = {
    "f16": Precision(torch.float16, "f16", 1e-2),
    "f32": Precision(torch.float32, "model", 1e-5),
    "f64": Precision(torch.float64, "model", 1e-10),
}


@dataclass(frozen=True)
class Case:
    model: str
    batch: int
    precision: str

    def __str__(self) -> str:
        return f"{self.model}-{self.batch}-{self.precision}"


CASES = {
    str(case): case
    for case in (
        Case("minilm", 1, "f16"),
        Case("minilm", 1, "f32"),
        Case("minilm", 64, "f16"),
        Case("minilm-stock", 1, "f16"),
        Case("bert-base", 1, "f16"),
        Case("bert-base", 8, "f16"),
        Case("bert-base", 64, "f16"),
        Case("bert-stock", 1, "f16"),
        Case("resnet50-stock", 1, "f16"),
        Case("resnet50-stock", 64, "f16"),
        Case("sampler", 1, "f64"),
    )
}


def on_gpu(case: Case, dtype: torch.dtype) -> tuple[torch.nn.Module, list[torch.Tensor]]:
    """The model and its inputs, with images in the layout that PyTorch runs fastest."""
    model = models.build(case.model).to("cuda", dtype)
    inputs = [x.cuda() for x in models.make_inputs(case.model, case.batch).values()]
    if inputs[0].dim() == IMAGE_RANK:
        for parameter in model.parameters():
            if parameter.dim() == IMAGE_RANK:
                parameter.data = parameter.data.contiguous(memory_format=torch.channels_last)
        inputs = [x.to(dtype, memory_format=torch.channels_last) for x in inputs]
    return model, inputs


def export(case: Case, folder: Path) -> torch.Tensor:
    """Writes the model and its inputs for Tenon, and returns its first output in float64."""
    inputs = models.make_inputs(case.model, case.batch)
    export_models.save_inputs(inputs, folder)
    models.export(case.model, folder / "model.onnx", fixed=inputs)
    model, arguments = on_gpu(case, torch.float64)
    return models.first_output(model, arguments).cpu()


def set_up_process() -> None:
    torch.set_grad_enabled(False)
    torch.set_num_threads(2)


def median_us(step: Step) -> float:
    times = []
    for _ in range(WARM_UP_RUNS + TIMED_RUNS):
        start = time.perf_counter()
        step()
        torch.cuda.synchronize()
        times.append(time.perf_counter() - start)
    return 1e6 * statistics.median(times[WARM_UP_RUNS:])


def time_as_graph(step: Step) -> float:
    step()
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        step()
    return median_us(graph.replay)


class Peer:
    """PyTorch's side of a case. There is one in each worker process."""

    instance: ClassVar[Peer]

    def __init__(self, case: Case) -> None:
        self.model, self.inputs = on_gpu(case, PRECISIONS[case.precision].dtype)
        self.forms: dict[str, Callable[..., object]] = {"CUDA graph": self.model}

    @classmethod
    def load(cls, case: Case) -> None:
        torch.backends.cudnn.benchmark = True
        cls.instance = Peer(case)

    @classmethod
    def peak_bytes(cls) -> int:
        """Of an eager run, after one in which cuDNN chooses its kernels by timing them."""
        for _ in range(2):
            torch.cuda.reset_peak_memory_stats()
            cls.instance.model(*cls.instance.inputs)
            torch.cuda.synchronize()
        return int(torch.cuda.max_memory_allocated())

    @classmethod
    def compile(cls) -> None:
        compiled = torch.compile(cls.instance.model, options={"freezing": True})
        compiled(*cls.instance.inputs)
        cls.instance.forms["compiled"] = compiled

    @classmethod
    def time_graphs(cls) -> dict[str, float]:
        peer = cls.instance
        return {
            name: time_as_graph(partial(form, *peer.inputs)) for name, form in peer.forms.items()
        }


def bench_tenon(tenon: check_models.Tenon, folder: Path) -> dict[str, float]:
    options = ["--device", tenon.device, "--precision", tenon.precision, f"--runs={TIMED_RUNS}"]
    inputs = export_models.input_arguments(folder)
    report = subprocess.check_output(
        [tenon.command, "bench", folder / "model.onnx", *inputs, *options, "--json"]
    )
    return dict(json.loads(report))


def error_of(tenon: check_models.Tenon, folder: Path, expected: torch.Tensor) -> float:
    actual = tenon.run(folder / "model.onnx", export_models.input_arguments(folder))
    return float((torch.from_numpy(actual) - expected).norm() / expected.norm())


def finish(jobs: list[Future[Any]]) -> None:
    for job in jobs:
        job.result()


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tenon", type=Path, required=True, help="the tenon command")
    parser.add_argument("--cases", nargs="+", choices=CASES, default=list(CASES))
    parser.add_argument("--compile", action="store_true", help="also time torch.compile")
    arguments = parser.parse_args()

    context = multiprocessing.get_context("spawn")
    results = []
    with ExitStack() as stack:
        directory = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        workers = {
            CASES[name]: stack.enter_context(ProcessPoolExecutor(1, context, set_up_process))
            for name in arguments.cases
        }
        exporters = stack.enter_context(ProcessPoolExecutor(len(workers), context, set_up_process))
        exports = {case: exporters.submit(export, case, directory / str(case)) for case in workers}
        loads = [worker.submit(Peer.load, case) for case, worker in workers.items()]
        finish([*loads, *exports.values()])
        # One at a time, so that cuDNN has the GPU to itself.
        peaks = {case: worker.submit(Peer.peak_bytes).result() for case, worker in workers.items()}
        if arguments.compile:
            finish([worker.submit(Peer.compile) for worker in workers.values()])

        print(torch.cuda.get_device_name(), "with PyTorch", torch.__version__)
        for case, worker in workers.items():
            precision = PRECISIONS[case.precision]
            tenon = check_models.Tenon(arguments.tenon.resolve(), "cuda", precision.tenon_option)
            folder = directory / str(case)
            error = error_of(tenon, folder, exports[case].result())
            figures = bench_tenon(tenon, folder)
            own = figures["median_us"]
            line = f"{case!s:21} error {error:.1e}  Tenon {own:7.1f} us"
            for name, peer in worker.submit(Peer.time_graphs).result().items():
                line += f"  {name} {peer:7.1f} us ({peer / own:.2f}x)"
            line += (
                f"  {figures['kernels']} kernels, {figures['bytes_in_use'] / 1e6:.0f} MB in use of"
                f" {figures['bytes_reserved'] / 1e6:.0f}; PyTorch's peak {peaks[case] / 1e6:.0f}"
            )
            results.append(check_models.report(error <= precision.tolerance, line))
    return 0 if all(results) else 1


if __name__ == "__main__":
    sys.exit(main())
