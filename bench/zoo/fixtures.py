"""Puts the zoo on disk: NAME/model.onnx, and NAME/batchN/ with inputs/*.npy and output.npy.

What is there is kept. The expected output is PyTorch's, in float64 where there is a GPU.
"""

from __future__ import annotations

import shutil
import warnings
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch
from torch import nn

import check_published
from zoo import recipes

OPSETS = {"dynamo": 18, "torchscript": 17}
CPU_SHARE_OF_BATCH = 4


@dataclass(frozen=True)
class Voice:
    """A published ONNX file that speaks one sentence. ONNX Runtime gives its expected output."""

    published: check_published.Published
    inputs: check_published.Inputs


def phonemes(count: int) -> check_published.Array:
    return np.random.default_rng(0).integers(14, 60, (1, count))


VOICES = {
    "piper": Voice(
        check_published.MODELS["piper-john"],
        {
            "input": phonemes(100),
            "input_lengths": np.array([100]),
            "scales": np.array([0, 1, 0], np.float32),
        },
    ),
    "kokoro": Voice(
        check_published.MODELS["kokoro"],
        {
            "input_ids": np.pad(phonemes(24), ((0, 0), (1, 1))),
            "style": np.random.default_rng(0).normal(0, 0.1, (1, 256)).astype(np.float32),
            "speed": np.ones(1, np.float32),
        },
    ),
}


def names_for(device: str) -> list[str]:
    """The GPU's peer needs a PyTorch model, and published weights would not change its times."""
    if device == "cpu":
        return [*recipes.RECIPES, *VOICES]
    return [name for name, recipe in recipes.RECIPES.items() if not recipe.is_published]


def batches_of(name: str, device: str) -> list[int]:
    if name in VOICES:
        return [1]
    large = recipes.RECIPES[name].large_batch
    return [1, large // CPU_SHARE_OF_BATCH if device == "cpu" else large]


def set_up_pytorch() -> None:
    """Float32 means float32: left alone, cuDNN would round the factors to TF32."""
    warnings.simplefilter("ignore")
    torch.set_grad_enabled(False)
    torch.set_num_threads(1)
    torch.backends.cudnn.allow_tf32 = False


def placed(inputs: recipes.Inputs, device: str, dtype: torch.dtype) -> list[torch.Tensor]:
    return [x.to(device, dtype if x.is_floating_point() else x.dtype) for x in inputs.values()]


def export(name: str, model: nn.Module, exporter: str, path: Path) -> None:
    """For any batch size."""
    example = recipes.make_inputs(name, batch=2)  # Tracing takes a size of 1 for a constant.
    dynamo = exporter == "dynamo"
    shapes = tuple({0: torch.export.Dim.DYNAMIC} for _ in example)
    dynamic_shapes = (shapes,) if isinstance(model, recipes.Adapter) else shapes
    torch.onnx.export(
        model,
        tuple(example.values()),
        path,
        input_names=list(example),
        output_names=["output"],
        opset_version=OPSETS[exporter],
        dynamo=dynamo,
        dynamic_shapes=dynamic_shapes if dynamo else None,
        dynamic_axes=None if dynamo else dict.fromkeys([*example, "output"], {0: "batch"}),
        verbose=False,
    )


def save_case(folder: Path, inputs: check_published.Inputs, output: check_published.Array) -> None:
    (folder / "inputs").mkdir(parents=True)
    for name, values in inputs.items():
        np.save(folder / "inputs" / f"{name}.npy", values)
    np.save(folder / "output.npy", output)


def write_voice(voice: Voice, folder: Path) -> None:
    model, _, _ = check_published.prepare(voice.published, folder)
    shutil.copy(model, folder / "model.onnx")
    output = check_published.open_onnx_runtime(model).run(None, voice.inputs)[0]
    save_case(folder / "batch1", voice.inputs, output)


def write_architecture(name: str, device: str, exporter: str | None, folder: Path) -> None:
    model = recipes.build(name)
    export(name, model, exporter or recipes.RECIPES[name].exporter, folder / "model.onnx")
    dtype = torch.float32 if device == "cpu" else torch.float64
    model = model.eval().to(device, dtype)
    for batch in batches_of(name, device):
        inputs = recipes.make_inputs(name, batch)
        output = model(*placed(inputs, device, dtype)).float().cpu().numpy()
        save_case(folder / f"batch{batch}", {key: x.numpy() for key, x in inputs.items()}, output)


def write(name: str, device: str, exporter: str | None, directory: Path) -> None:
    unfinished = directory / f"{name}.part"
    shutil.rmtree(unfinished, ignore_errors=True)
    unfinished.mkdir(parents=True)
    if name in VOICES:
        write_voice(VOICES[name], unfinished)
    else:
        write_architecture(name, device, exporter, unfinished)
    unfinished.rename(directory / name)
    torch.cuda.empty_cache()
