"""Times single large operators with `tenon bench`, beside PyTorch's CUDA graph of each.

PyTorch runs cuBLAS and its fused attention. Operators that only move memory are compared with a
device copy of as many bytes. Inputs are normal random numbers on both sides.
"""

from __future__ import annotations

import argparse
import json
import subprocess
import tempfile
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from itertools import product
from pathlib import Path

import onnx
import torch
import torch.nn.functional as F
from onnx import TensorProto, helper

import gpu_peers

OPSET = 23
TYPES = {
    "f16": (TensorProto.FLOAT16, torch.float16),
    "bf16": (TensorProto.BFLOAT16, torch.bfloat16),
    "f32": (TensorProto.FLOAT, torch.float32),
    "f64": (TensorProto.DOUBLE, torch.float64),
    "i64": (TensorProto.INT64, torch.int64),
}


@dataclass(frozen=True)
class Case:
    operator: str
    dtype: str
    shapes: list[tuple[int, ...]]
    peer: Callable[..., object]
    attributes: dict[str, int] = field(default_factory=dict)
    axis: int | None = None  # Of a reduction, which otherwise takes all.


def copy_of(share: float) -> Callable[..., object]:
    """Copies this share of the first input with a kernel, which is faster than a graph's memcpy."""
    return lambda x, *_: -x[: int(share * len(x))]


def cases() -> Iterator[Case]:
    for dtype, side in (("f16", 4096), ("f16", 8192), ("bf16", 4096), ("f32", 4096)):
        yield Case("Gemm", dtype, [(side, side)] * 2, F.linear, {"transB": 1})
    for shape in ((256, 16, 128, 64), (32, 16, 1024, 64), (4, 16, 4096, 64), (4, 16, 4096, 128)):
        yield Case("Attention", "f16", [shape] * 3, F.scaled_dot_product_attention)
    rows = (1 << 17, 1024)
    for dtype in ("f16", "f32"):
        yield Case("Add", dtype, [rows, rows[1:]], copy_of(1))
        yield Case("Div", dtype, [rows, rows[1:]], copy_of(1))
        yield Case("Sigmoid", dtype, [rows], copy_of(1))
        yield Case("HardSwish", dtype, [rows], copy_of(1))
        yield Case("ReduceSum", dtype, [rows], copy_of(0.5))
        yield Case("Softmax", dtype, [rows], copy_of(1))
        yield Case("LayerNormalization", dtype, [rows, rows[1:], rows[1:]], copy_of(1))
    for dtype in ("f64", "i64"):
        yield Case("Add", dtype, [rows, rows[1:]], copy_of(1))


def odd_cases() -> Iterator[Case]:
    """Sizes that fit no tile, to show any cliff."""
    for rows in (1, 7, 77, 129, 1000, 8191):
        yield Case("Gemm", "f16", [(rows, 768), (3072, 768)], F.linear, {"transB": 1})
    for width in (385, 776, 1000, 1001, 3000, 4095):
        yield Case("Gemm", "f16", [(4096, width), (width, width)], F.linear, {"transB": 1})
    for length, width in ((77, 64), (197, 64), (1001, 64), (1024, 32), (1024, 80)):
        shape = (32, 16, length, width)
        yield Case("Attention", "f16", [shape] * 3, F.scaled_dot_product_attention)


def matrix_of(width: int) -> tuple[int, int]:
    return (1 << 27) // width, width


def width_cases() -> Iterator[Case]:
    """The same for operators that only move memory."""
    widths = (3, 10, 16, 33, 62, 65, 197, 1001, 1025, 1537, 4096, 5001, 13000, 50257, 128256)
    for operator, width in product(("Softmax", "LogSoftmax"), widths):
        yield Case(operator, "f16", [matrix_of(width)], copy_of(1))
    for width in widths:
        yield Case("LayerNormalization", "f16", [matrix_of(width), (width,), (width,)], copy_of(1))
    for operator, width in product(("ReduceSum", "ReduceMax"), widths):
        yield Case(operator, "f16", [matrix_of(width)], copy_of(0.5), axis=0)
        yield Case(operator, "f16", [matrix_of(width)], copy_of(0.5 + 0.5 / width), axis=1)
    yield Case("Add", "f16", [matrix_of(1001), (1001,)], copy_of(1))


def slower_cases() -> Iterator[Case]:
    """Work that falls short of a copy."""
    for dtype, width in product(("f16", "f32"), (197, 1025, 50257)):
        yield Case("ArgMax", dtype, [matrix_of(width)], copy_of(0.5), {"axis": 1})
    for shape in ((64, 2, 1 << 20), (24, 21, 513 * 513), (16, 1024, 8192), (2, 8192, 8192)):
        yield Case("Softmax", "f16", [shape], copy_of(1), {"axis": 1})
    yield Case("Softmax", "f16", [matrix_of(1 << 21)], copy_of(1))
    yield Case("Transpose", "f16", [matrix_of(8192)], copy_of(1))


def save_model(case: Case, path: Path) -> None:
    element = TYPES[case.dtype][0]
    inputs = [
        helper.make_tensor_value_info(f"x{i}", element, shape)
        for i, shape in enumerate(case.shapes)
    ]
    node = helper.make_node(case.operator, [x.name for x in inputs], ["y"])
    node.attribute.extend(helper.make_attribute(*item) for item in case.attributes.items())
    constants = []
    if case.axis is not None:
        node.input.append("axes")
        constants.append(helper.make_tensor("axes", TensorProto.INT64, [1], [case.axis]))
    output = helper.make_empty_tensor_value_info("y")
    graph = helper.make_graph([node], case.operator, inputs, [output], constants)
    onnx.save(helper.make_model(graph, opset_imports=[helper.make_opsetid("", OPSET)]), path)


def time_tenon(command: Path, case: Case) -> float:
    with tempfile.TemporaryDirectory() as folder:
        model = Path(folder) / "model.onnx"
        save_model(case, model)
        options = ["--device=cuda", f"--runs={gpu_peers.TIMED_RUNS}", "--json"]
        report = subprocess.check_output([command, "bench", model, *options])
    return float(json.loads(report)["median_us"])


def time_peer(case: Case) -> float:
    inputs = [torch.randn(shape, device="cuda").to(TYPES[case.dtype][1]) for shape in case.shapes]
    return gpu_peers.time_as_graph(lambda: case.peer(*inputs))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tenon", type=Path, required=True, help="the tenon command")
    arguments = parser.parse_args()
    print(torch.cuda.get_device_name(), "with PyTorch", torch.__version__)
    for case in (*cases(), *odd_cases(), *width_cases(), *slower_cases()):
        own, peer = time_tenon(arguments.tenon.resolve(), case), time_peer(case)
        label = f"{case.operator} {case.dtype} {list(case.shapes[0])}"
        if (axis := case.attributes.get("axis", case.axis)) is not None:
            label += f" along {axis}"
        print(f"{label:40} Tenon {own:7.1f} us  peer {peer:7.1f} us ({peer / own:.2f}x)")


if __name__ == "__main__":
    main()
