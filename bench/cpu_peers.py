"""Times Tenon and ONNX Runtime on the CPU, side by side on the same ONNX files, in float32.

The two take turns, so that a change in the machine's speed falls on both. Each round gives the
ratio of their median times, and the median of those ratios is reported: above 1, Tenon is faster.
Both must first match PyTorch's output.
"""

from __future__ import annotations

import argparse
import json
import statistics
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import onnxruntime

import check_models
import export_models
import models
from onnx_runtime import OnnxRuntime

# The batch sizes to time for each model.
BATCHES = {
    "minilm-stock": (1, 8),
    "resnet18": (1,),
    "resnet50": (1,),
    "mobilenet-v2": (1,),
    "vit-base": (1,),
    "distilgpt2-step": (1,),
}
FEWEST_RUNS = 3


@dataclass(frozen=True)
class Case:
    """An exported model, and the folder of inputs and output for one batch size."""

    model: Path
    data: Path

    def __str__(self) -> str:
        return f"{self.model.parent.name} {self.data.name}"


class Tenon:
    """Each turn is a new process, so none of its threads is left during the peer's."""

    def __init__(self, command: Path, case: Case, threads: int, precision: str = "model") -> None:
        self.command = command
        self.precision = precision
        self.model = case.model
        self.arguments = [*export_models.input_arguments(case.data), f"--threads={threads}"]

    def answer(self) -> check_models.Floats:
        return check_models.Tenon(self.command, "cpu", self.precision).run(
            self.model, self.arguments
        )

    def bench_command(self, runs: int) -> list[str]:
        options = ["--device=cpu", f"--precision={self.precision}", f"--runs={runs}", "--json"]
        return [str(self.command), "bench", str(self.model), *self.arguments, *options]

    def bench(self, runs: int) -> dict[str, float]:
        return dict(json.loads(subprocess.check_output(self.bench_command(runs))))

    def median_ms(self, runs: int) -> float:
        return self.bench(runs)["median_us"] / 1000


def check_answer(name: str, actual: check_models.Floats, case: Case) -> None:
    expected = np.load(case.data / "output.npy")
    if actual.shape != expected.shape:
        sys.exit(f"{case}: {name} gives the shape {actual.shape}, and PyTorch {expected.shape}")
    error = np.abs(actual - expected).max() / np.abs(expected).max()
    if not error <= check_models.TOLERANCES["model"]:
        sys.exit(f"{case}: {name} is off by {error:.1e} of PyTorch's largest output")


def compare(case: Case, threads: int, arguments: argparse.Namespace) -> list[str]:
    """One row of the table."""
    tenon = Tenon(arguments.tenon.resolve(), case, threads)
    peer = OnnxRuntime(case.model, case.data / "inputs", threads)
    check_answer("Tenon", tenon.answer(), case)
    check_answer("ONNX Runtime", peer.answer(), case)

    runs = max(FEWEST_RUNS, round(arguments.seconds * 1000 / peer.time_ms()))
    rounds = [(tenon.median_ms(runs), peer.median_ms(runs)) for _ in range(arguments.rounds)]
    ratios = [theirs / ours for ours, theirs in rounds]
    return [
        str(case),
        str(threads),
        f"{statistics.median(ours for ours, _ in rounds):.1f}",
        f"{statistics.median(theirs for _, theirs in rounds):.1f}",
        f"{statistics.median(ratios):.2f}",
        f"{min(ratios):.2f} to {max(ratios):.2f}",
    ]


def processor(command: Path) -> str:
    """Its name, and the instruction set that Tenon chose."""
    devices = json.loads(subprocess.check_output([command, "devices", "--json"]))["devices"]
    return next(str(device["description"]) for device in devices if device["name"] == "cpu")


def print_row(cells: list[str]) -> None:
    print(f"| {' | '.join(cells)} |", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tenon", type=Path, required=True, help="the tenon command")
    parser.add_argument("--models", nargs="+", choices=BATCHES, default=list(BATCHES))
    parser.add_argument(
        "--exporters", nargs="+", choices=models.EXPORTERS, default=models.EXPORTERS
    )
    parser.add_argument(
        "--directory", type=Path, default=Path("build/models"), help="where exports are kept"
    )
    parser.add_argument("--threads", type=int, nargs="+", default=[2])
    parser.add_argument("--rounds", type=int, default=7)
    parser.add_argument("--seconds", type=float, default=0.4, help="the rough length of a turn")
    arguments = parser.parse_args()
    if min(*arguments.threads, arguments.rounds) < 1:
        parser.error("--threads and --rounds must be at least 1")

    cases = [
        Case(folder / "model.onnx", folder / f"batch{batch}")
        for name in arguments.models
        for folder in export_models.export_all([name], arguments.exporters, arguments.directory)
        for batch in BATCHES[name]
    ]
    print(
        f"{processor(arguments.tenon.resolve())}, ONNX Runtime {onnxruntime.__version__},",
        f"rounds: {arguments.rounds}\n",
    )
    headings = ["Model", "Threads", "Tenon, ms", "ONNX Runtime, ms", "Ratio", "Range"]
    print_row(headings)
    print_row(["---"] * len(headings))
    for case in cases:
        for threads in arguments.threads:
            print_row(compare(case, threads, arguments))


if __name__ == "__main__":
    main()
