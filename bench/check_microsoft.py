"""Compares ONNX Runtime's own fused operators with it, over their attributes and inputs.

Each case is one node with random inputs, and every element of every output is compared. The
operators for which ONNX Runtime has no CPU kernel are left to tests/microsoft.
"""

from __future__ import annotations

import argparse
import collections
import itertools
import sys
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import onnxruntime
from numpy.typing import NDArray
from onnx import TensorProto, helper

from check_operators import TOLERANCES, Case, difference, run_tenon

Array = NDArray[Any]

DOMAIN = "com.microsoft"
RANDOM = np.random.default_rng(0)


@dataclass(frozen=True)
class MicrosoftCase(Case):
    def model(self) -> Any:
        model = super().model()
        model.opset_import.append(helper.make_opsetid(DOMAIN, 1))
        return model


Cases = Iterator[MicrosoftCase]


def case(
    operator: str, inputs: list[Array | None], outputs: str = "y", **attributes: Any
) -> MicrosoftCase:
    """`outputs` has a letter for each output, and a dash for one that is left out."""
    names = ["" if x is None else f"x{position}" for position, x in enumerate(inputs)]
    while not names[-1]:
        names.pop()
    domain = "" if operator == "SimplifiedLayerNormalization" else DOMAIN
    results = [name.strip("-") for name in outputs]
    node = helper.make_node(operator, names, results, domain=domain, **attributes)
    given = {name: x for name, x in zip(names, inputs, strict=False) if x is not None}
    shapes = [None if x is None else list(x.shape) for x in inputs]
    return MicrosoftCase(f"{operator} of {shapes} with {attributes}", node, 18, given)


def floats(*shape: int) -> Array:
    return RANDOM.standard_normal(shape).astype(np.float32)


def integers(values: Any) -> Array:
    return np.asarray(values, np.int32)


def activations() -> Cases:
    x = floats(2, 5, 12) * 3
    yield case("Gelu", [x])
    yield case("BiasGelu", [x, floats(12)])
    for bias in (None, floats(12)):
        yield case("FastGelu", [x, bias])
    for alpha in (None, 1.0, -0.5):
        yield case("QuickGelu", [x], alpha=alpha)


def matrix_products() -> Cases:
    for flags in itertools.product((0, 1), repeat=4):
        names = ("transA", "transB", "transBatchA", "transBatchB")
        factors = [floats(2, 3, 4, 5), floats(2, 3, 5, 6)]
        for i in range(2):
            factors[i] = factors[i].swapaxes(2, 3) if flags[i] else factors[i]
            factors[i] = np.moveaxis(factors[i], 2, 0) if flags[2 + i] else factors[i]
        settings: dict[str, Any] = dict(zip(names, flags, strict=True))
        yield case("FusedMatMul", [x.copy() for x in factors], alpha=0.5, **settings)
    yield case("FusedMatMul", [floats(4), floats(3, 5, 4)], transA=1, transB=1)
    yield case("TransposeMatMul", [floats(2, 4, 3), floats(4, 5)], transA=1, alpha=2.0)

    parameters = {
        **dict.fromkeys(("Relu", "Sigmoid", "Softplus", "Softsign", "Tanh"), ""),
        **dict.fromkeys(("Elu", "LeakyRelu", "ThresholdedRelu"), "alpha"),
        **dict.fromkeys(("HardSigmoid", "ParametricSoftplus", "ScaledTanh"), "alpha beta"),
        "Selu": "alpha gamma",
    }
    for (name, own), c in itertools.product(parameters.items(), (None, floats(5))):
        settings = {f"activation_{key}": 0.3 + i for i, key in enumerate(own.split())}
        settings |= {"activation": name, "transB": 1, "alpha": 0.7, "beta": 2.0}
        yield case("FusedGemm", [floats(3, 4), floats(5, 4), c], **settings)


def convolutions() -> Cases:
    parameters = {
        **dict.fromkeys((None, "HardSwish", "Relu", "Sigmoid", "Tanh")),
        "Clip": [-1.0, 2.0],
        "HardSigmoid": [0.3, 0.4],
        "LeakyRelu": [0.2],
    }
    for (name, own), extras in itertools.product(parameters.items(), range(3)):
        inputs = [floats(2, 4, 7, 7), floats(6, 2, 3, 3), floats(6), floats(2, 6, 4, 4)]
        settings: dict[str, Any] = {"group": 2, "pads": [1, 1, 1, 1], "strides": [2, 2]}
        yield case(
            "FusedConv", [*inputs[: 2 + extras]], activation=name, activation_params=own, **settings
        )


def normalizations() -> Cases:
    skips = ((2, 3, 8), (1, 3, 8), (3, 8))
    for skip, bias, outputs in itertools.product(skips, (None, floats(8)), ("y", "y--s", "ymvs")):
        inputs = [floats(2, 3, 8), floats(*skip), floats(8)]
        yield case("SkipSimplifiedLayerNormalization", [*inputs, bias], outputs)
        yield case("SkipLayerNormalization", [*inputs, None, bias], outputs)
        yield case("SkipLayerNormalization", [*inputs, floats(8), bias], outputs, epsilon=0.1)
    for axis, outputs in itertools.product((-1, 1), ("y", "yv")):
        x = floats(2, 3, 8) / 100
        yield case("SimplifiedLayerNormalization", [x, floats(*x.shape[axis:])], outputs, axis=axis)

    def ids(limit: int, rows: int = 2) -> Array:
        return integers(RANDOM.integers(0, limit, (rows, 5)))

    masks, positions = (None, ids(3)), (None, ids(7), ids(7, 1))
    for has_segments, mask, position in itertools.product((False, True), masks, positions):
        segment_ids, segments = (ids(2), floats(2, 8)) if has_segments else (None, None)
        tables = [floats(11, 8), floats(7, 8), segments, floats(8), floats(8)]
        yield case(
            "EmbedLayerNormalization", [ids(11), segment_ids, *tables, mask, position], "yms"
        )


def rotary_embeddings() -> Cases:
    positions = (np.array([3]), RANDOM.integers(0, 9, (2, 5)))
    shapes = ((2, 5, 24), (2, 3, 5, 8))
    for shape, position, width, interleaved in itertools.product(shapes, positions, (0, 4), (0, 1)):
        inputs = [floats(*shape), position, floats(9, width // 2 or 4), floats(9, width // 2 or 4)]
        settings: dict[str, Any] = {"rotary_embedding_dim": width, "num_heads": 3 if width else 0}
        yield case("RotaryEmbedding", [*inputs], interleaved=interleaved, scale=2.0, **settings)


def masks(length: int, total: int) -> list[Array | None]:
    """For two rows. Each query sees key 0, except where the starts hide it."""
    by_key, by_query = RANDOM.integers(0, 2, (2, total)), RANDOM.integers(0, 2, (2, length, total))
    by_key[:, 0] = by_query[..., 0] = 1
    ends = [total, max(total - 2, 1)]
    offsets = [0, length, 2 * length, 0, total, 2 * total]
    return [None, *map(integers, (ends, ends + offsets, by_key, by_query))]


def attentions() -> Cases:
    for length, past, causal in itertools.product((1, 4), (None, 0, 3), (0, 1)):
        total = length + (past or 0)
        for mask in masks(length, total):
            cache = None if past is None else floats(2, 2, 3, past, 4)
            inputs = [floats(2, length, 6), floats(6, 36) / 2, floats(36), mask, cache]
            outputs = "y" if past is None else "yp"
            yield case("Attention", inputs, outputs, num_heads=3, unidirectional=causal)

    inputs = [floats(2, 4, 6), floats(6, 36) / 2, floats(36)]
    for mask in (integers([4, 3, 1, 2]), integers([0, 2])):
        yield case("Attention", [*inputs, mask], num_heads=3, mask_filter_value=-2.0, scale=0.3)
    for rows, heads in itertools.product((1, 2), (1, 3)):
        bias = floats(rows, heads, 4, 4)
        yield case("Attention", [*inputs, integers([4, 2]), None, bias], num_heads=3)
    yield case("Attention", inputs, num_heads=3, qkv_hidden_sizes=[9, 9, 18])


def multi_head_attentions() -> Cases:
    name = "MultiHeadAttention"
    for length, past, causal in itertools.product((1, 4), (None, 0, 3), (0, 1)):
        total = length + (past or 0)
        for mask, has_biases in itertools.product(masks(length, total), (False, True)):
            projections = [floats(2, length, 12) for _ in range(3)]
            bias, terms = (floats(36), floats(1, 3, length, total)) if has_biases else (None, None)
            caches = [] if past is None else [floats(2, 3, past, 4) for _ in range(2)]
            inputs = [*projections, bias, mask, terms, *caches]
            yield case(name, inputs, "ykv" if caches else "y", num_heads=3, unidirectional=causal)
    for mask, bias in itertools.product(masks(4, 7), (None, floats(36))):
        heads = [floats(2, 3, 7, 4) for _ in range(2)]
        yield case(name, [floats(2, 4, 12), *heads, bias, mask], num_heads=3, scale=0.2)
    inputs = [floats(2, 4, 12), floats(2, 7, 12), floats(2, 7, 18), floats(42), integers([0, 5])]
    yield case(name, inputs, num_heads=3, mask_filter_value=-3.0)


def group_query_attention(
    step: tuple[int, list[int], int], is_packed: bool, extra: str, **attributes: Any
) -> MicrosoftCase:
    """`step` has the count of new tokens, the count of all in each row, and the length of the past.

    The past holds zeros where a row has no token.
    """
    length, counts, buffer = step
    batch, total, size = len(counts), max(counts), 32
    projections: list[Array | None] = [floats(batch, length, heads * size) for heads in (4, 2, 2)]
    if is_packed:
        projections = [floats(batch, length, 8 * size), None, None]
    is_past = np.arange(buffer)[:, None] < np.reshape(counts, (-1, 1, 1, 1)) - length
    caches = [floats(batch, 2, buffer, size) * is_past for _ in range(2)]
    pairs = size // (4 if extra == "partial" else 2)
    tables = [floats(20, pairs) if attributes.get("do_rotary") else None for _ in range(2)]
    later = [
        RANDOM.integers(0, 9, (batch, length)) if extra == "positions" else None,
        floats(batch, 1, length, total) if extra == "bias" else None,
        floats(4) if extra == "sink" else None,
    ]
    inputs = [*projections, *caches, integers(counts) - 1, integers(total), *tables, *later]
    return case("GroupQueryAttention", inputs, "ykv", num_heads=4, kv_num_heads=2, **attributes)


def group_query_attentions() -> Cases:
    # Prompts, single tokens and a second prompt; with an exact past, and with a larger buffer.
    steps = [(5, [5], 0), (5, [5, 2, 4], 0), (5, [3, 5], 9), (1, [1], 0)]
    steps += [(1, [7], 6), (1, [7, 3], 6), (1, [4, 7], 12), (3, [8], 5), (3, [8], 12)]
    variants: list[tuple[str, dict[str, Any]]] = [
        ("", {}),
        ("", {"scale": 0.1, "causal": 0}),
        ("", {"do_rotary": 1}),
        ("partial", {"do_rotary": 1}),
        ("partial", {"do_rotary": 1, "rotary_interleaved": 1}),
        ("positions", {"do_rotary": 1}),
        ("", {"local_window_size": 2}),
        ("", {"softcap": 1.5}),
        ("", {"smooth_softmax": 1}),
        ("sink", {}),
        ("bias", {"local_window_size": 4}),
        ("bias", {"softcap": 2.0}),
    ]
    for step, (extra, attributes), is_packed in itertools.product(steps, variants, (False, True)):
        yield group_query_attention(step, is_packed, extra, **attributes)
    # A padding token's output is unspecified. With these two attributes together, ONNX Runtime
    # gives it another window than it does otherwise, so these prompts have no padding.
    for length, counts, buffer in steps:
        if min(counts) >= length:
            settings = {"smooth_softmax": 1, "local_window_size": 3}
            yield group_query_attention((length, counts, buffer), True, "", **settings)


def quantized_layers() -> Cases:
    """Signed weights have 7 bits, since ONNX Runtime's sums may saturate with 8."""

    def codes(dtype: Any, *shape: int) -> Array:
        low, high = (0, 256) if dtype == np.uint8 else (-64, 64)
        return np.asarray(RANDOM.integers(low, high, shape), dtype)

    def scales(*shape: int) -> Array:
        return np.asarray(RANDOM.uniform(0.002, 0.006, shape), np.float32)

    types = (np.uint8, np.int8)
    for dtype, columns, past in itertools.product(
        types, ((), (36,)), (None, floats(2, 2, 3, 2, 4))
    ):
        for mask in masks(4, 4 if past is None else 6):
            factors = [codes(np.uint8, 2, 4, 6), codes(dtype, 6, 36), floats(36)]
            zero_points = [codes(np.uint8), codes(dtype, *columns)]
            inputs = [
                *factors,
                np.array(0.02, np.float32),
                scales(*columns),
                mask,
                *zero_points,
                past,
            ]
            outputs, causal = ("y", 0) if past is None else ("yp", 1)
            yield case("QAttention", inputs, outputs, num_heads=3, unidirectional=causal)

    directions = ("forward", "reverse", "bidirectional")
    for dtype, columns, direction, has_state in itertools.product(
        types, ((), (16,)), directions, (False, True)
    ):
        count = 2 if direction == "bidirectional" else 1
        weights = [codes(dtype, count, 5, 16), codes(dtype, count, 4, 16)]
        state = [
            floats(count, 32),
            None,
            floats(count, 2, 4),
            floats(count, 2, 4),
            floats(count, 12),
        ]
        zero_point = np.full((count, *columns), 128 if dtype == np.uint8 else 0, dtype)
        parameters = [scales(count, *columns), zero_point, scales(count, *columns), zero_point]
        inputs = [floats(6, 2, 5), *weights, *(state if has_state else [None] * 5), *parameters]
        yield case("DynamicQuantizeLSTM", inputs, "yhc", hidden_size=4, direction=direction)


FAMILIES: list[Callable[[], Cases]] = [
    activations,
    matrix_products,
    convolutions,
    normalizations,
    rotary_embeddings,
    attentions,
    multi_head_attentions,
    group_query_attentions,
    quantized_layers,
]


def peer_outputs(one: MicrosoftCase) -> list[Array]:
    """On one thread. With more, DynamicQuantizeLSTM quantises each thread's rows apart."""
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    session = onnxruntime.InferenceSession(one.model().SerializeToString(), options)
    return list(session.run(None, one.inputs))


def judge(command: list[str], one: MicrosoftCase) -> str:
    expected = peer_outputs(one)
    actual = run_tenon(command, one)
    if isinstance(actual, str):
        faults = [actual]
    else:
        pairs = zip(actual, expected, strict=True)
        faults = [difference(*pair, TOLERANCES[TensorProto.FLOAT]) for pair in pairs]
    if any(faults):
        print(f"{one.name}: {faults}", flush=True)
    return "different" if any(faults) else "the same"


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tenon", type=Path, required=True, help="the tenon command")
    parser.add_argument("--device", default="cpu")
    parser.add_argument("--operators", nargs="+", help="by default, all")
    arguments = parser.parse_args()

    onnxruntime.set_default_logger_severity(4)
    command = [str(arguments.tenon.resolve()), "run", f"--device={arguments.device}", "--threads=1"]
    verdicts = collections.Counter(
        judge(command, one)
        for family in FAMILIES
        for one in family()
        if not arguments.operators or one.node.op_type in arguments.operators
    )
    print(dict(verdicts))
    return 0 if set(verdicts) == {"the same"} else 1


if __name__ == "__main__":
    sys.exit(main())
