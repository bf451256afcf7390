"""What is timed, how, and what comes of it."""

from __future__ import annotations

import statistics
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from c_api import Array, Kernel


@dataclass(frozen=True)
class Case:
    folder: Path
    batch: int
    precision: str  # "f32" or "f16".

    def __str__(self) -> str:
        return f"{self.name}/{self.batch}/{self.precision}"

    @property
    def name(self) -> str:
        return self.folder.name

    @property
    def model(self) -> Path:
        return self.folder / "model.onnx"

    @property
    def data(self) -> Path:
        return self.folder / f"batch{self.batch}"

    def inputs(self) -> dict[str, Array]:
        return {file.stem: np.load(file) for file in (self.data / "inputs").iterdir()}

    def error_of(self, output: Array) -> float:
        """The relative L2 error."""
        expected = np.load(self.data / "output.npy")
        if output.shape != expected.shape:
            return np.inf
        return float(np.linalg.norm(output - expected) / np.linalg.norm(expected))


@dataclass(frozen=True)
class Measurement:
    microseconds: float
    error: float


@dataclass(frozen=True)
class Result:
    case: Case
    tenon: Measurement
    peer: Measurement | None
    kernels: list[Kernel]


def median_us(step: Callable[[], object], seconds: float) -> float:
    """Repeats the step for about that long, and at least once."""
    times: list[float] = []
    deadline = time.perf_counter() + seconds
    while not times or time.perf_counter() < deadline:
        start = time.perf_counter()
        step()
        times.append(time.perf_counter() - start)
    return 1e6 * statistics.median(times)
