"""Prints the zoo's results: a line for each case, the means, and the kernels that cost most."""

from __future__ import annotations

import json
import re
import statistics
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path

from c_api import Kernel
from zoo.cases import Result

# An answer passes within this relative error, or within twice the peer's.
TOLERANCES = {"f32": 1e-4, "f16": 1e-2}
COSTLIEST_KERNELS = 15


def is_right(result: Result) -> bool:
    peer_error = result.peer.error if result.peer else 0
    return result.tenon.error <= max(TOLERANCES[result.case.precision], 2 * peer_error)


def ratio_of(result: Result) -> float:
    assert result.peer
    return result.peer.microseconds / result.tenon.microseconds


def print_case(result: Result) -> None:
    line = f"{result.case!s:26} {result.tenon.microseconds:10.0f} us  {result.tenon.error:7.1e}"
    if result.peer:
        line += f"  peer {result.peer.microseconds:10.0f} us  {result.peer.error:7.1e}"
        line += f"  {ratio_of(result):5.2f}x"
    print(line if is_right(result) else f"{line}  WRONG", flush=True)


def print_mean(title: str, results: Sequence[Result]) -> None:
    compared = [result for result in results if result.peer]
    if not compared:
        return
    mean = statistics.geometric_mean(map(ratio_of, compared))
    worst = min(compared, key=ratio_of)
    print(
        f"{title}: geometric mean {mean:.2f}x of {len(compared)} cases,",
        f"worst {ratio_of(worst):.2f}x ({worst.case})",
    )


def class_of(kernel: Kernel) -> str:
    """A kernel's kind. Convolutions are told apart by their weights' shapes."""
    kind = re.split(r"[+(]", kernel.name)[0]
    if kind != "convolution":
        return kind
    _, channels, *window = re.findall(r"\[(.*?)\]", kernel.operands)[1].split(", ")
    return f"{'depthwise ' if channels == '1' else ''}{kind} {'x'.join(window)}"


def print_kernels(results: Sequence[Result]) -> None:
    """Each case counts alike, as it does in a geometric mean."""
    shares: dict[str, dict[str, float]] = defaultdict(lambda: defaultdict(float))
    for result in results:
        total = sum(kernel.seconds for kernel in result.kernels)
        for kernel in result.kernels:
            shares[class_of(kernel)][str(result.case)] += kernel.seconds / total
    means = {name: sum(of_cases.values()) / len(results) for name, of_cases in shares.items()}
    print("\nMean share of a case's time, and the case that it weighs on most:")
    for name in sorted(means, key=lambda name: -means[name])[:COSTLIEST_KERNELS]:
        case, share = max(shares[name].items(), key=lambda item: item[1])
        print(f"  {name:28} {means[name]:6.1%}  {share:4.0%} of {case}")


def print_summary(results: Sequence[Result]) -> None:
    print_kernels(results)
    print()
    for precision in sorted({result.case.precision for result in results}):
        alike = [result for result in results if result.case.precision == precision]
        print_mean(f"{precision}, batch 1", [result for result in alike if result.case.batch == 1])
        print_mean(f"{precision}, large", [result for result in alike if result.case.batch > 1])
    print_mean("All", results)
    if alone := [str(result.case) for result in results if not result.peer]:
        print("With no peer:", *alone)
    if wrong := [str(result.case) for result in results if not is_right(result)]:
        print("Wrong:", *wrong)


def save(results: Sequence[Result], path: Path) -> None:
    path.write_text(json.dumps([asdict(result) | {"case": str(result.case)} for result in results]))
