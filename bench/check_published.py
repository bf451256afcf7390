"""Downloads published ONNX files, and checks the `tenon` command against ONNX Runtime on them.

Some models magnify the last bit of a float until no two runtimes agree. Speech is then compared
by its spectrum, beside the distance that ONNX Runtime has from itself when an input moves by one
bit. A model that rounds its activations is cut where it does: each cut value is compared, and Tenon
then goes on from ONNX Runtime's.
"""

from __future__ import annotations

import argparse
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import huggingface_hub
import numpy as np
import onnx
import onnxruntime
from numpy.typing import NDArray
from onnxruntime.transformers import float16

Array = NDArray[Any]
Inputs = dict[str, Array]

FRAME = 1024  # Samples in a frame of a spectrogram.
MOST_SELF_DISTANCES = 2  # How many times further from ONNX Runtime speech may be than its own is.


def sentences(random: np.random.Generator) -> Iterator[Inputs]:
    for batch, length in ((1, 8), (3, 37), (2, 300)):
        mask = np.arange(length) < np.linspace(length, length // 2, batch)[:, None]
        yield {
            "input_ids": random.integers(1000, 30000, mask.shape) * mask,
            "attention_mask": mask.astype(np.int64),
            "token_type_ids": np.zeros(mask.shape, np.int64),
        }


def piper_phonemes(random: np.random.Generator) -> Iterator[Inputs]:
    """The first and last scales are those of the noise, which two runtimes cannot draw alike."""
    for length in (9, 40):
        yield {
            "input": random.integers(14, 60, (1, length)),
            "input_lengths": np.array([length]),
            "scales": np.array([0, 1, 0], np.float32),
        }


def kokoro_phonemes(random: np.random.Generator) -> Iterator[Inputs]:
    for length in random.integers(1, 40, 50):
        yield {
            "input_ids": np.pad(random.integers(1, 178, length), 1)[None],
            "style": random.normal(0, random.uniform(0.02, 0.2), (1, 256)).astype(np.float32),
            "speed": random.uniform(0.8, 1.3, 1).astype(np.float32),
        }


def in_float16(model: Any) -> Any:
    """The converter that makes the hub's `model_fp16.onnx` files."""
    return float16.convert_float_to_float16(model, keep_io_types=True)


def before_rounding(node: Any) -> list[str]:
    return [node.input[0]] if node.op_type == "DynamicQuantizeLinear" else []


@dataclass(frozen=True)
class Published:
    repository: str
    file: str
    inputs: Callable[[np.random.Generator], Iterator[Inputs]]
    tolerance: float = 1e-4  # The largest error allowed, as a share of the largest output.
    convert: Callable[[Any], Any] | None = None
    cuts: Callable[[Any], list[str]] = lambda node: []
    nudged_input: str | None = None  # If there is one, the output is compared by its spectrum.


MINILM = "Xenova/all-MiniLM-L6-v2"
PIPER = "rhasspy/piper-voices"
KOKORO = "onnx-community/Kokoro-82M-v1.0-ONNX"
MODELS = {
    "minilm": Published(MINILM, "onnx/model.onnx", sentences),
    "minilm-f16": Published(MINILM, "onnx/model.onnx", sentences, 1e-2, in_float16),
    "minilm-int8": Published(MINILM, "onnx/model_quantized.onnx", sentences, cuts=before_rounding),
    "piper-john": Published(PIPER, "en/en_US/john/medium/en_US-john-medium.onnx", piper_phonemes),
    "piper-cori": Published(PIPER, "en/en_GB/cori/high/en_GB-cori-high.onnx", piper_phonemes),
    "kokoro": Published(KOKORO, "onnx/model.onnx", kokoro_phonemes, nudged_input="style"),
}


def run_tenon(command: list[str], model: Path, inputs: Inputs) -> list[Array]:
    with tempfile.TemporaryDirectory() as folder:
        arguments = [str(model), f"--output-dir={folder}"]
        for position, (name, values) in enumerate(inputs.items()):
            np.save(f"{folder}/input{position}.npy", values)
            arguments.append(f"--input={name}={folder}/input{position}.npy")
        files = subprocess.check_output([*command, *arguments], text=True).splitlines()
        return [np.load(file) for file in files]


def open_onnx_runtime(model: Path) -> Any:
    """Without its optimiser, which would compute something other than the file says."""
    options = onnxruntime.SessionOptions()
    options.log_severity_level = 3
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    return onnxruntime.InferenceSession(model, options, providers=["CPUExecutionProvider"])


def error_of(actual: Array, expected: Array) -> float:
    if actual.shape != expected.shape:
        return np.inf
    return float(np.abs(actual - expected.astype(np.float64)).max() / np.abs(expected).max())


def spectrogram(waveform: Array) -> Array:
    frames = np.lib.stride_tricks.sliding_window_view(waveform.ravel(), FRAME)[:: FRAME // 4]
    return np.abs(np.fft.rfft(frames * np.hanning(FRAME)))


def spectral_distance(actual: Array, expected: Array) -> float:
    """The mean difference of the magnitudes in decibels, above a floor at their median."""
    if actual.shape != expected.shape or not np.isfinite(actual).all():
        return np.inf
    ours, theirs = spectrogram(actual), spectrogram(expected)
    floor = np.median(theirs)
    return float(np.abs(20 * np.log10((ours + floor) / (theirs + floor))).mean())


def read_from_inputs(model: Any, cuts: list[str]) -> None:
    for node in model.graph.node:
        node.input[:] = [f"given.{name}" if name in cuts else name for name in node.input]
    model.graph.input.extend(onnx.ValueInfoProto(name=f"given.{name}") for name in cuts)


def prepare(published: Published, scratch: Path) -> tuple[Path, Path, list[str]]:
    """The files for ONNX Runtime and for Tenon, and the cuts, which are their last outputs."""
    original = Path(huggingface_hub.hf_hub_download(published.repository, published.file))
    model = onnx.load(original)
    cuts = [name for node in model.graph.node for name in published.cuts(node)]
    if not cuts and not published.convert:
        return original, original, cuts
    if published.convert:
        model = published.convert(model)
    model.graph.output.extend(onnx.ValueInfoProto(name=name) for name in cuts)
    onnx.save(model, scratch / "whole.onnx")
    read_from_inputs(model, cuts)
    onnx.save(model, scratch / "cut.onnx")
    return scratch / "whole.onnx", scratch / "cut.onnx", cuts


def report(passed: bool, text: str) -> bool:
    print(f"{'ok  ' if passed else 'FAIL'} {text}", flush=True)
    return passed


def check_speech(command: list[str], name: str, model: Path, nudged_input: str) -> bool:
    session = open_onnx_runtime(model)
    distances, self_distances = [], []
    for inputs in MODELS[name].inputs(np.random.default_rng(0)):
        expected = session.run(None, inputs)[0]
        nudged = inputs | {nudged_input: np.nextafter(inputs[nudged_input], np.float32(np.inf))}
        self_distances.append(spectral_distance(session.run(None, nudged)[0], expected))
        distances.append(spectral_distance(run_tenon(command, model, inputs)[0], expected))
    finite = int(np.isfinite(distances).sum())
    distance, self_distance = np.median(distances), np.median(self_distances)
    return report(
        finite == len(distances) and bool(distance <= MOST_SELF_DISTANCES * self_distance),
        f"{name}: {finite} of {len(distances)} finite and of the right length; median distance"
        f" {distance:.2f} dB, and ONNX Runtime's from itself {self_distance:.2f} dB",
    )


def check(command: list[str], name: str, scratch: Path) -> Iterator[bool]:
    published = MODELS[name]
    whole, cut, cuts = prepare(published, scratch)
    if published.nudged_input:
        yield check_speech(command, name, whole, published.nudged_input)
        return
    session = open_onnx_runtime(whole)
    for inputs in published.inputs(np.random.default_rng(0)):
        expected = session.run(None, inputs)
        given = {f"given.{value}": x for value, x in zip(cuts, expected[1:], strict=True)}
        actual = run_tenon(command, cut, inputs | given)
        error = np.max([error_of(*pair) for pair in zip(actual, expected, strict=True)])
        text = f"{name} {list(expected[0].shape)}: error {error:.1e}"
        if cuts:
            uncut = error_of(run_tenon(command, whole, inputs)[0], expected[0])
            text += f" with {len(cuts)} cuts, and {uncut:.1e} without"
        yield report(bool(error <= published.tolerance), text)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tenon", type=Path, required=True, help="the tenon command")
    parser.add_argument("--device", default="cpu")
    parser.add_argument("--models", nargs="+", choices=MODELS, default=list(MODELS))
    arguments = parser.parse_args()

    command = [str(arguments.tenon.resolve()), "run", f"--device={arguments.device}"]
    results: list[bool] = []
    with tempfile.TemporaryDirectory() as scratch:
        for name in arguments.models:
            results += check(command, name, Path(scratch))
    print(f"{sum(results)} of {len(results)} checks passed on {arguments.device}")
    return 0 if all(results) else 1


if __name__ == "__main__":
    sys.exit(main())
