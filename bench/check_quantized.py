"""Compares quantised operators and patterns with ONNX Runtime, over their attributes and inputs.

Each case is a small graph with seeded weights. ONNX Runtime runs it as it is written.
Integers may differ by one step where a real lies at a tie.
"""

from __future__ import annotations

import argparse
import collections
import itertools
import sys
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import ml_dtypes
import numpy as np
import onnx
import onnxruntime
from numpy.typing import NDArray
from onnx import helper, numpy_helper

from check_operators import Case, run_tenon

Array = NDArray[Any]
Operands = tuple[Array | None, ...]

DOMAIN = "com.microsoft"
RANDOM = np.random.default_rng(0)
BYTES = (np.uint8, np.int8)
NIBBLES = (ml_dtypes.uint4, ml_dtypes.int4)
TOLERANCE = 1e-5
MOST_TIES = 0.01


@dataclass(frozen=True)
class GraphCase(Case):
    """Its `node` is a whole graph."""

    def model(self) -> Any:
        opsets = [helper.make_opsetid("", self.opset), helper.make_opsetid(DOMAIN, 1)]
        return helper.make_model(self.node, opset_imports=opsets, ir_version=10)


Cases = Iterator[GraphCase]


class Builder:
    """Arrays that are passed to `add` become weights."""

    def __init__(self) -> None:
        self.nodes: list[Any] = []
        self.weights: list[Any] = []
        self.inputs: dict[str, Array] = {}

    def given(self, values: Array) -> str:
        name = f"x{len(self.inputs)}"
        self.inputs[name] = values
        return name

    def name_of(self, value: str | Array | None) -> str:
        if value is None or isinstance(value, str):
            return value or ""
        self.weights.append(numpy_helper.from_array(np.asarray(value), f"w{len(self.weights)}"))
        return str(self.weights[-1].name)

    def add(self, operator: str, *inputs: str | Array | None, **attributes: Any) -> str:
        domain = "" if onnx.defs.has(operator) and "channels_last" not in attributes else DOMAIN
        names = [self.name_of(value) for value in inputs]
        output = f"v{len(self.nodes)}"
        outputs = [output]
        if operator == "DynamicQuantizeLinear":
            outputs += [f"{output}.scale", f"{output}.zero"]
        self.nodes.append(helper.make_node(operator, names, outputs, domain=domain, **attributes))
        return output

    def case(self, name: str) -> GraphCase:
        ports = [
            helper.make_tensor_value_info(port, helper.np_dtype_to_tensor_dtype(x.dtype), x.shape)
            for port, x in self.inputs.items()
        ]
        result = [onnx.ValueInfoProto(name=self.nodes[-1].output[0])]
        graph = helper.make_graph(self.nodes, name, ports, result, self.weights)
        return GraphCase(name, graph, 21, self.inputs)


def one_node(operator: str, x: Array, *weights: Array | None, **attributes: Any) -> GraphCase:
    graph = Builder()
    graph.add(operator, graph.given(x), *weights, **attributes)
    kinds = [None if w is None else f"{w.dtype}{list(w.shape)}" for w in (x, *weights)]
    return graph.case(f"{operator} of {kinds} with {attributes}")


def floats(*shape: int) -> Array:
    return RANDOM.standard_normal(shape).astype(np.float32)


def scales(*shape: int, near: float = 0.02) -> Array:
    return np.asarray(RANDOM.uniform(near / 2, near, shape), np.float32)


def integers(dtype: Any, *shape: int) -> Array:
    limits = ml_dtypes.iinfo(dtype)
    return np.asarray(RANDOM.integers(limits.min, limits.max + 1, shape)).astype(dtype)


def factors(dtype: Any, *shape: int) -> Array:
    """Weights of 7 bits, since ONNX Runtime's sums of wider ones saturate on AVX2."""
    return integers(dtype, *shape) // 2


def middle(dtype: Any) -> Array:
    return np.asarray(131 if dtype == np.uint8 else 3, dtype)


def block_products() -> Cases:
    weights: Operands
    zero_kinds = (None, "packed", "float")
    for bits, block, depth, zeros in itertools.product((2, 4, 8), (16, 64), (192, 70), zero_kinds):
        if zeros == "float" and bits != 4:
            continue
        blocks = -(-depth // block)
        codes = integers(np.uint8, 21, blocks, block * bits // 8)
        packed = integers(np.uint8, 21 * -(-blocks * bits // 8))
        zero = {None: None, "packed": packed, "float": floats(21, blocks) + 8}[zeros]
        sizes = {"K": depth, "N": 21, "bits": bits, "block_size": block}
        weights = (codes, scales(21, blocks), zero, None, floats(21))
        yield one_node("MatMulNBits", floats(2, 3, depth), *weights, **sizes)
    for groups in (RANDOM.permutation(96) // 32, RANDOM.integers(0, 3, 96)):
        weights = (integers(np.uint8, 5, 3, 16), scales(5, 3), floats(5, 3) + 8)
        sizes = {"K": 96, "N": 5, "bits": 4, "block_size": 32}
        yield one_node("MatMulNBits", floats(4, 96), *weights, groups.astype(np.int32), **sizes)
    for kind, depth in itertools.product((0, 1), (128, 48, 21)):
        weights = (integers(np.uint8, (7 * depth + 1) // 2), scales(-(-7 * depth // 64)))
        sizes = {"K": depth, "N": 7, "block_size": 64, "quant_type": kind}
        yield one_node("MatMulBnb4", floats(3, depth), *weights, **sizes)


def lookups() -> Cases:
    ids = np.array([[3, 0, -1], [36, 17, 3]])
    for dtype, axis, gather_axis, has_zeros in itertools.product(NIBBLES, (0, 1), (0, 1), (0, 1)):
        shape = (3, 41) if axis == 0 else (37, 3)
        zeros = integers(dtype, *shape) if has_zeros else None
        graph = Builder()
        inputs = (integers(dtype, 37, 41), graph.given(ids), scales(*shape), zeros)
        attributes = {"block_size": 16, "quantize_axis": axis, "gather_axis": gather_axis}
        graph.add("GatherBlockQuantized", *inputs, **attributes)
        yield graph.case(f"GatherBlockQuantized of {dtype} with {attributes}")
    for bits, has_zeros in itertools.product((2, 4, 8), (0, 1)):
        zeros = integers(np.uint8, 37, -(-3 * bits // 8)) if has_zeros else None
        graph = Builder()
        inputs = (integers(np.uint8, 37, 6 * bits), graph.given(ids), scales(37, 3), zeros)
        graph.add("GatherBlockQuantized", *inputs, block_size=16, bits=bits)
        yield graph.case(f"GatherBlockQuantized of {bits} bits")
    for dtype, (shape, attributes) in itertools.product(BYTES + NIBBLES, layouts(37, 41)):
        graph = Builder()
        weights = (integers(dtype, 37, 41), scales(*shape), integers(dtype, *shape))
        graph.add("Gather", graph.add("DequantizeLinear", *weights, **attributes), graph.given(ids))
        yield graph.case(f"Gather of {dtype} with {attributes}")


def layouts(rows: int, columns: int) -> list[tuple[tuple[int, ...], dict[str, int]]]:
    """The shapes of a matrix's parameters, with the attributes of their DequantizeLinear."""
    return [
        ((), {}),
        ((rows,), {"axis": 0}),
        ((columns,), {"axis": -1}),
        ((-(-rows // 16), columns), {"axis": 0, "block_size": 16}),
        ((rows, -(-columns // 32)), {"axis": 1, "block_size": 32}),
        ((-(-rows // 5), columns), {"axis": 0, "block_size": 5}),
    ]


def weight_only_products() -> Cases:
    choices = itertools.product(BYTES + NIBBLES, layouts(150, 35), (0, 1), ("MatMul", "Gemm"))
    for dtype, (shape, attributes), has_zeros, operator in choices:
        graph = Builder()
        zeros = integers(dtype, *shape) if has_zeros else None
        values = integers(dtype, 150, 35)
        weight = graph.add("DequantizeLinear", values, scales(*shape), zeros, **attributes)
        if operator == "Gemm":
            graph.add("Gemm", graph.given(floats(3, 35)), weight, floats(150), transB=1)
        else:
            graph.add("MatMul", graph.given(floats(2, 3, 150)), weight)
        yield graph.case(f"{operator} by {dtype} with {attributes}, zeros {has_zeros}")


CONVOLUTIONS: list[tuple[tuple[int, ...], tuple[int, ...], dict[str, Any]]] = [
    ((2, 6, 9, 8), (10, 6, 3, 3), {"pads": [1, 0, 1, 2], "strides": [2, 1]}),
    ((1, 6, 9, 8), (6, 1, 3, 3), {"group": 6, "auto_pad": "SAME_UPPER"}),
    ((1, 8, 30), (6, 4, 5), {"group": 2, "dilations": [3], "pads": [6, 6]}),
    ((1, 3, 4, 5, 4), (5, 3, 2, 2, 2), {}),
]
PRODUCTS = [("Conv", *sizes) for sizes in CONVOLUTIONS] + [
    ("MatMul", (2, 5, 300), (300, 19), {}),
    ("Gemm", (5, 70), (19, 70), {"transB": 1}),
]


def static_products() -> Cases:
    for (operator, x, w, attributes), dtype, is_by_channel, end in itertools.product(
        PRODUCTS, BYTES, (0, 1), ("", "QuantizeLinear", "Relu")
    ):
        graph = Builder()
        axis = 1 if operator == "MatMul" else 0
        shape = (w[axis],) if is_by_channel else ()
        steps = (graph.name_of(scales()), graph.name_of(middle(dtype)))
        integer = graph.add("QuantizeLinear", graph.given(floats(*x)), *steps)
        weights = (integers(np.int8, *w), scales(*shape), integers(np.int8, *shape) // 16)
        reals = [graph.add("DequantizeLinear", integer, *steps)]
        reals.append(graph.add("DequantizeLinear", *weights, axis=axis))
        bias = [] if operator == "MatMul" else [floats(w[0])]
        y = graph.add(operator, *reals, *bias, **attributes)
        if end:
            y = graph.add("Relu", y) if end == "Relu" else y
            graph.add("QuantizeLinear", y, scales(near=0.4), middle(dtype))
        yield graph.case(f"{operator} {w} of {dtype}, by channel {is_by_channel}, then {end}")


def dynamic_products() -> Cases:
    inputs: tuple[Any, ...]
    for (operator, x, w, attributes), dtype in itertools.product(PRODUCTS[:-1], BYTES):
        graph = Builder()
        shape = w[1:] if operator == "MatMul" else ()
        q = graph.add("DynamicQuantizeLinear", graph.given(floats(*x)))
        inputs = (q, factors(dtype, *w), f"{q}.zero", integers(dtype, *shape))
        sums = graph.add("Cast", graph.add(f"{operator}Integer", *inputs, **attributes), to=1)
        graph.add("Mul", sums, graph.add("Mul", f"{q}.scale", scales(*shape)))
        yield graph.case(f"dynamic {operator} by {dtype} {w}")
    for dtype, shape in itertools.product(BYTES, ((), (19,))):
        weight, scale, zero = factors(dtype, 70, 19), scales(*shape), integers(dtype, *shape)
        yield one_node("DynamicQuantizeMatMul", floats(2, 3, 70), weight, scale, zero, floats(19))
        inputs = (weight, scales(), scale, middle(np.uint8), zero, floats(19))
        yield one_node("MatMulIntegerToFloat", integers(np.uint8, 2, 3, 70), *inputs)


def qlinear_products() -> Cases:
    weight: Operands
    inputs: Operands
    for dtype, (x, w, attributes), is_last in itertools.product(BYTES, CONVOLUTIONS, (0, 1)):
        image = np.moveaxis(integers(dtype, *x), 1, -1).copy() if is_last else integers(dtype, *x)
        weight = (factors(np.int8, *w), scales(w[0]), np.zeros(w[0], np.int8))
        bias = integers(np.int16, w[0]).astype(np.int32)
        inputs = (scales(), middle(dtype), *weight, scales(near=0.4), middle(dtype), bias)
        layout = {"channels_last": 1} if is_last else {}
        yield one_node("QLinearConv", image, *inputs, **attributes, **layout)
    for dtype, flips, is_real in itertools.product(BYTES, (0, 1), (0, 1)):
        x = integers(dtype, *((70, 5) if flips else (5, 70)))
        weight = (factors(np.int8, *((9, 70) if flips else (70, 9))), scales(9))
        bias = integers(np.int16, 9).astype(np.int32)
        result = () if is_real else (scales(near=0.4), middle(dtype))
        inputs = (scales(), middle(dtype), *weight, np.zeros(9, np.int8), bias, *result)
        yield one_node("QGemm", x, *inputs, alpha=0.5, transA=flips, transB=flips)


def qlinear_others() -> Cases:
    for dtype in BYTES:
        x, steps = integers(dtype, 2, 5, 6, 7), (scales(), middle(dtype))
        other, result = (integers(dtype, 6, 1), scales(), middle(dtype)), (scales(), middle(dtype))
        for operator in ("QLinearAdd", "QLinearMul"):
            yield one_node(operator, x, *steps, *other, *result)
        yield one_node("QLinearSigmoid", x, *steps, *result)
        yield one_node("QLinearLeakyRelu", x, *steps, *result, alpha=0.2)
        window = {"kernel_shape": [3, 2], "pads": [1, 0, 1, 1], "strides": [2, 1]}
        yield one_node("NhwcMaxPool", x, **window)
        for flag in (0, 1):
            yield one_node("QLinearGlobalAveragePool", x, *steps, *result, channels_last=flag)
            flags = {"channels_last": flag, "count_include_pad": flag}
            yield one_node("QLinearAveragePool", x, *steps, *result, **window, **flags)
        for opset in (11, 13):
            shares = (np.asarray(1 / 256, np.float32), np.asarray(np.iinfo(dtype).min, dtype))
            yield one_node("QLinearSoftmax", x, *steps, *shares, axis=2, opset=opset)
        graph = Builder()
        parts = (graph.given(x), *steps, x[:, :2], scales(), middle(dtype))
        graph.add("QLinearConcat", *result, *parts, axis=1)
        yield graph.case(f"QLinearConcat of {dtype}")
        yield one_node("QLinearWhere", floats(7) > 0, x, *steps, *other, *result)


FAMILIES = (
    block_products,
    lookups,
    weight_only_products,
    static_products,
    dynamic_products,
    qlinear_products,
    qlinear_others,
)


def peer_answer(case: GraphCase) -> Array:
    options = onnxruntime.SessionOptions()
    options.add_session_config_entry("session.disable_quant_qdq", "1")
    session = onnxruntime.InferenceSession(case.model().SerializeToString(), options)
    return np.asarray(session.run(None, case.inputs)[0])


def fault(actual: Array, expected: Array) -> str:
    if (actual.dtype, actual.shape) != (expected.dtype, expected.shape):
        return f"{actual.dtype} {actual.shape}, not {expected.dtype} {expected.shape}"
    errors = np.abs(actual.astype(np.float64) - expected)
    if expected.dtype.kind == "f":
        is_close = errors.max() <= TOLERANCE * np.abs(expected).max()
    else:
        is_close = errors.max() <= 1 and errors.mean() <= MOST_TIES
    return (
        ""
        if is_close
        else f"errors of up to {errors.max():.3g}, and {errors.mean():.3g} on average"
    )


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tenon", type=Path, required=True, help="the tenon command")
    parser.add_argument("--device", default="cpu")
    arguments = parser.parse_args()

    onnxruntime.set_default_logger_severity(3)
    command = [str(arguments.tenon.resolve()), "run", f"--device={arguments.device}", "--threads=1"]
    verdicts: collections.Counter[str] = collections.Counter()
    for case in itertools.chain.from_iterable(family() for family in FAMILIES):
        actual = run_tenon(command, case)
        problem = actual if isinstance(actual, str) else fault(actual[0], peer_answer(case))
        if problem:
            print(f"{case.name}: {problem}", flush=True)
        verdicts["different" if problem else "the same"] += 1
    print(dict(verdicts))
    return int(verdicts["different"] > 0)


if __name__ == "__main__":
    sys.exit(main())
