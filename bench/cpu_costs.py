"""Measures MiniLM's first answer, memory, batches and bfloat16 on the CPU, and a tiny eager op.

It needs GNU time, and a C++ compiler for LibTorch's side of the last.
"""

from __future__ import annotations

import argparse
import json
import re
import statistics
import subprocess
import sys
import tempfile
import timeit
from pathlib import Path

import numpy as np
from torch.utils import benchmark

import export_models
import models
import onnx_runtime
from cpu_peers import Case, Tenon

MODEL = "minilm-stock"
THREADS = 2
ROUNDS = 7
PRECISION_ROUNDS = 31
BATCHES = (1, 8, 80)
LEAST_COSINE = 0.999


def measure_first_answer(command: Path, case: Case) -> None:
    """Every start is a new process. Each side's follow one another, so that caches are warm."""
    reports = [Tenon(command, case, THREADS).bench(runs=1) for _ in range(ROUNDS)]
    ours = statistics.median(report["load_ms"] + report["first_run_ms"] for report in reports)
    peer = [sys.executable, onnx_runtime.__file__, case.model, case.data / "inputs", THREADS]
    theirs = statistics.median(
        float(subprocess.check_output(list(map(str, peer)))) for _ in range(ROUNDS)
    )
    print(f"{case}: first answer in {ours:.0f} ms; ONNX Runtime's in {theirs:.0f} ms")


def measure_memory(command: Path, case: Case) -> None:
    timed = ["/usr/bin/time", "--format=%M", *Tenon(command, case, THREADS).bench_command(runs=1)]
    finished = subprocess.run(timed, capture_output=True, check=True)
    report = json.loads(finished.stdout)
    peak = 1024 * int(finished.stderr)
    print(
        f"{case}: the process peaks at {peak / 1e6:.0f} MB, with {report['bytes_in_use'] / 1e6:.0f}"
        f" MB in use, of which the arena is {report['arena_bytes'] / 1e6:.1f}"
    )


def measure_batches(command: Path, model: Path) -> None:
    with tempfile.TemporaryDirectory() as scratch:
        runs = {}
        for batch in BATCHES:
            data = Path(scratch, str(batch))
            export_models.save_inputs(models.make_inputs(MODEL, batch), data)
            runs[batch] = Tenon(command, Case(model, data), THREADS)
        rounds = [
            {batch: run.median_ms(max(BATCHES) // batch) / batch for batch, run in runs.items()}
            for _ in range(3)
        ]
    for batch in BATCHES:
        each = statistics.median(times[batch] for times in rounds)
        print(f"A batch of {batch}: {each:.1f} ms for each text")


def measure_bfloat16(command: Path, case: Case) -> None:
    exact, narrow = (Tenon(command, case, THREADS, precision) for precision in ("model", "bf16"))
    actual, expected = narrow.answer(), np.load(case.data / "output.npy")
    lengths = np.linalg.norm(actual, axis=-1) * np.linalg.norm(expected, axis=-1)
    cosine = ((actual * expected).sum(-1) / lengths).min()
    if not cosine >= LEAST_COSINE:
        sys.exit(f"{case}: in bfloat16 a token's cosine to PyTorch's is {cosine:.5f}")
    ratios = [exact.median_ms(20) / narrow.median_ms(20) for _ in range(PRECISION_ROUNDS)]
    ratio = statistics.median(ratios)
    print(f"{case}: bfloat16 is {ratio:.2f} times as fast, with cosines of at least {cosine:.5f}")


def measure_eager_add(kernels: Path) -> None:
    setup = "c10::InferenceMode mode; auto x = torch::randn({16}), y = torch::randn({16});"
    peer = benchmark.Timer("x + y;", setup, timer=timeit.default_timer, language="c++")
    ours, theirs = [], []
    for _ in range(ROUNDS):
        line = subprocess.check_output([kernels, "add"], text=True)
        ours.append(float(re.findall(r"(\d+) ns", line)[0]))
        theirs.append(1e9 * peer.timeit(500_000).median)
    print(
        f"An eager add of 16 elements: {statistics.median(ours):.0f} ns;",
        f"LibTorch's: {statistics.median(theirs):.0f} ns",
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--build", type=Path, required=True, help="such as build/dev")
    parser.add_argument(
        "--directory", type=Path, default=Path("build/models"), help="where exports are kept"
    )
    arguments = parser.parse_args()

    command = arguments.build.resolve() / "bin/tenon"
    folders = export_models.export_all([MODEL], models.EXPORTERS, arguments.directory)
    cases = [Case(folder / "model.onnx", folder / "batch1") for folder in folders]
    for measure in (measure_first_answer, measure_memory, measure_bfloat16):
        for case in cases:
            measure(command, case)
    measure_batches(command, cases[0].model)
    measure_eager_add(arguments.build.resolve() / "bench/cpu_kernels")


if __name__ == "__main__":
    main()
