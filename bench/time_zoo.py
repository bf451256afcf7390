"""Times a zoo of stock architectures beside the peer, and checks each answer.

On the CPU the peer is ONNX Runtime, in float32. On a GPU it is torch.compile with a CUDA graph, in
float16 and float32. A ratio above 1 means that Tenon is faster.
"""

from __future__ import annotations

import argparse
import math
import multiprocessing
import os
import sys
import time
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import c_api
from zoo import fixtures, on_cpu, on_gpu, report, torch_peer
from zoo.cases import Case, Result


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--library", type=Path, required=True, help="libtenon.so")
    parser.add_argument("--device", choices=("cpu", "cuda"), default="cpu")
    parser.add_argument("--models", nargs="+", choices=fixtures.names_for("cpu"), metavar="NAME")
    parser.add_argument("--batch", choices=("one", "large"), help="by default, both")
    parser.add_argument("--precision", choices=("f16", "f32"), help="on a GPU; by default, both")
    parser.add_argument("--exporter", choices=fixtures.OPSETS, help="in place of each model's own")
    parser.add_argument("--directory", type=Path, help="for the exports, which are kept")
    parser.add_argument("--threads", type=int, default=2)
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument(
        "--compile-seconds",
        type=float,
        default=math.inf,
        help="after this long, torch.compile begins no further case",
    )
    parser.add_argument("--json", type=Path, help="a file for every figure and kernel")
    arguments = parser.parse_args()

    available = fixtures.names_for(arguments.device)
    arguments.models = arguments.models or available
    if others := [name for name in arguments.models if name not in available]:
        parser.error(f"only the CPU times {', '.join(others)}")
    if arguments.device == "cpu" and arguments.precision == "f16":
        parser.error("the CPU is timed in float32")
    if min(arguments.threads, arguments.rounds) < 1:
        parser.error("--threads and --rounds must be at least 1")
    folder = f"{arguments.device}-{arguments.exporter or 'mixed'}"
    arguments.directory = arguments.directory or Path("build/zoo", folder)
    return arguments


def export_missing(arguments: argparse.Namespace) -> None:
    missing = [name for name in arguments.models if not (arguments.directory / name).exists()]
    context = multiprocessing.get_context("spawn")
    options = (arguments.device, arguments.exporter, arguments.directory)
    processes = len(os.sched_getaffinity(0))
    with ProcessPoolExecutor(processes, context, fixtures.set_up_pytorch) as pool:
        for job in [pool.submit(fixtures.write, name, *options) for name in missing]:
            job.result()


def cases_in(precision: str, arguments: argparse.Namespace) -> list[Case]:
    return [
        Case(arguments.directory / name, batch, precision)
        for name in arguments.models
        for batch in fixtures.batches_of(name, arguments.device)
        if arguments.batch in (None, "one" if batch == 1 else "large")
    ]


def measure_on_cpu(library: c_api.Library, arguments: argparse.Namespace) -> Iterator[Result]:
    for case in cases_in("f32", arguments):
        yield on_cpu.measure(library, case, arguments.threads, arguments.rounds)


def measure_on_gpu(library: c_api.Library, arguments: argparse.Namespace) -> Iterator[Result]:
    """A precision at a time, so that all its cases fit in the GPU's memory together."""
    deadline = time.monotonic() + arguments.compile_seconds
    for precision in [arguments.precision] if arguments.precision else ["f16", "f32"]:
        cases = cases_in(precision, arguments)
        peers = torch_peer.figures(cases, deadline)
        yield from on_gpu.measure(library, cases, peers, arguments.rounds)
        library.call("tenon_device_trim", library.device)


def main() -> int:
    arguments = parse_arguments()
    # Like the peer, Tenon is timed once its kernels have been compiled.
    os.environ.setdefault("TENON_CUDA_JIT", "wait")
    library = c_api.Library(arguments.library, arguments.threads, arguments.device)
    export_missing(arguments)
    print(library.describe_device(), flush=True)
    measure = measure_on_cpu if arguments.device == "cpu" else measure_on_gpu
    results = []
    for result in measure(library, arguments):
        report.print_case(result)
        results.append(result)
        if arguments.json:
            report.save(results, arguments.json)
    report.print_summary(results)
    return 0 if all(map(report.is_right, results)) else 1


if __name__ == "__main__":
    sys.exit(main())
