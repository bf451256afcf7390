"""Times published models on the CPU beside ONNX Runtime, with new sizes at every call.

Each side serves the whole workload in a new process, planning included and loading left out, and
the two take turns. The answers are compared first.
"""

from __future__ import annotations

import argparse
import multiprocessing
import re
import statistics
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

import c_api

Run = Callable[[dict[str, Any]], list[Any]]

# SmolLM2-135M, as optimum exports it.
LAYERS, KEY_HEADS, HEAD_WIDTH = 30, 3, 64
CACHES = [f"past_key_values.{i}.{part}" for i in range(LAYERS) for part in ("key", "value")]
PROMPT_LENGTH, NEW_TOKENS = 32, 128


def embed(run: Run) -> list[float]:
    """MiniLM on every length from 8 to 256, once each, in a random order."""
    random = np.random.default_rng(0)
    answers = []
    for length in random.permutation(np.arange(8, 257)):
        ids = random.integers(1000, 20000, (1, length))
        masks = {"attention_mask": np.ones_like(ids), "token_type_ids": np.zeros_like(ids)}
        answers.append(float(np.asarray(run({"input_ids": ids, **masks})[0])[0, -1, 0]))
    return answers


def decode(run: Run) -> list[float]:
    """Greedy tokens through plain runs, with each cache handed back."""
    ids = np.random.default_rng(0).integers(1000, 20000, (1, PROMPT_LENGTH))
    caches: list[Any] = [np.zeros((1, KEY_HEADS, 0, HEAD_WIDTH), np.float32)] * len(CACHES)
    tokens: list[float] = []
    for length in range(PROMPT_LENGTH, PROMPT_LENGTH + NEW_TOKENS):
        inputs = {
            "input_ids": ids,
            "attention_mask": np.ones((1, length), np.int64),
            "position_ids": np.arange(length - ids.size, length)[None],
        }
        logits, *caches = run(inputs | dict(zip(CACHES, caches, strict=True)))
        ids = np.asarray(logits)[:, -1:].argmax(-1)
        tokens.append(ids.item())
    return tokens


def speak(run: Run) -> list[float]:
    """A Piper voice on 200 sentences of 20 to 160 phonemes, with its noise off."""
    random = np.random.default_rng(0)
    answers = []
    for length in random.integers(20, 161, 200):
        inputs = {
            "input": random.integers(14, 60, (1, length)),
            "input_lengths": np.array([length]),
            "scales": np.array([0, 1, 0], np.float32),
        }
        answers.append(float(np.asarray(run(inputs)[0]).std()))
    return answers


@dataclass(frozen=True)
class Workload:
    serve: Callable[[Run], list[float]]
    output_count: int = 1
    tolerance: float = 1e-4


WORKLOADS = {
    "minilm": Workload(embed),
    "smollm2": Workload(decode, 1 + len(CACHES), 0),
    "piper": Workload(speak),
}


@dataclass(frozen=True)
class Outcome:
    answers: list[float]
    seconds: float
    peak_mb: float


def open_peer(model: Path, threads: int) -> Run:
    import onnxruntime  # Here, so that it is no part of Tenon's memory.

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    session = onnxruntime.InferenceSession(model, options, providers=["CPUExecutionProvider"])
    return lambda inputs: list(session.run(None, inputs))


def peak_mb() -> float:
    """Unlike getrusage, this leaves out the parent that the process was started from."""
    [kilobytes] = re.findall(r"VmHWM:\s+(\d+)", Path("/proc/self/status").read_text())
    return int(kilobytes) * 1024 / 1e6


def serve(workload: Workload, model: Path, library: Path | None, threads: int) -> Outcome:
    if library:
        run: Run = c_api.Model(c_api.Library(library, threads), model, workload.output_count).run
    else:
        run = open_peer(model, threads)
    start = time.perf_counter()
    answers = workload.serve(run)
    return Outcome(answers, time.perf_counter() - start, peak_mb())


def take_turns(
    workload: Workload, model: Path, library: Path, threads: int, rounds: int
) -> tuple[list[Outcome], list[Outcome]]:
    """Tenon's outcomes, and the peer's."""
    context = multiprocessing.get_context("spawn")
    with ProcessPoolExecutor(1, context, max_tasks_per_child=1) as pool:
        outcomes = [
            pool.submit(serve, workload, model, side, threads).result()
            for _ in range(rounds)
            for side in (library, None)
        ]
    return outcomes[::2], outcomes[1::2]


def report(name: str, ours: list[Outcome], theirs: list[Outcome]) -> None:
    for side, results in (("Tenon", ours), ("ONNX Runtime", theirs)):
        rate = statistics.median(len(result.answers) / result.seconds for result in results)
        peak = statistics.median(result.peak_mb for result in results)
        print(f"{name}, {side}: {rate:.1f} runs a second, peak {peak:.0f} MB")
    ratios = [peer.seconds / own.seconds for own, peer in zip(ours, theirs, strict=True)]
    print(f"{name}: {statistics.median(ratios):.2f} times its speed, of", np.round(ratios, 2))


def compare(name: str, model: Path, library: Path, threads: int, rounds: int) -> None:
    workload = WORKLOADS[name]
    ours, theirs = take_turns(workload, model, library, threads, rounds)
    np.testing.assert_allclose(ours[0].answers, theirs[0].answers, 0, workload.tolerance)
    report(name, ours, theirs)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--library", type=Path, required=True, help="libtenon.so")
    for name in WORKLOADS:
        parser.add_argument(f"--{name}", type=Path, metavar="MODEL")
    parser.add_argument("--threads", type=int, default=2)
    parser.add_argument("--rounds", type=int, default=3)
    arguments = parser.parse_args()
    for name in WORKLOADS:
        if model := getattr(arguments, name):
            compare(name, model, arguments.library, arguments.threads, arguments.rounds)


if __name__ == "__main__":
    main()
