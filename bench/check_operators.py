"""Checks what ONNX's own cases leave out: each operator's other opsets, and the other float types.

Every case of one node is rewritten for each version of its operator from opset 7 on, and compared
with ONNX Runtime, or else with ONNX's reference. Then it is rewritten for each other float type
that the operator allows, and compared with the reference in float64. A peer that disagrees with
the case's own files has no say, except in the cases where PyTorch sides with ONNX Runtime.
"""

from __future__ import annotations

import argparse
import collections
import contextlib
import copy
import subprocess
import sys
import tempfile
import warnings
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import onnx.reference
import onnxruntime
from numpy.typing import NDArray
from onnx import TensorProto, helper, numpy_helper

OPSETS = range(7, 28)
# The largest error allowed, as a share of the largest output.
TOLERANCES = {
    TensorProto.FLOAT: 1e-4,
    TensorProto.DOUBLE: 1e-12,
    TensorProto.FLOAT16: 4e-3,
    TensorProto.BFLOAT16: 2e-2,
}
# The reference rounds a constant or a step of these to float32, whatever the type of their inputs.
ROUNDED_BY_REFERENCE = (
    "Attention DeformConv Erf Gelu GridSample GroupNormalization HardSwish LayerNormalization LRN "
    "Resize RMSNormalization"
).split()
RANDOM_OPERATORS = ("Bernoulli", "RandomUniformLike")
# Here PyTorch and ONNX Runtime agree against the reference and its files, and Tenon follows them.
OVERRULED_CASES = (
    "test_maxunpool_export_with_output_shape",
    "test_resize_downsample_scales_cubic_align_corners",
    "test_resize_downsample_scales_linear_align_corners",
)
# Both peers wrap negative indices in every version, though before opset 11 the text says otherwise.
UNJUDGED_VARIANTS = ("test_onehot_negative_indices in opset 10",)

Arrays = list[NDArray[Any]]


@dataclass(frozen=True)
class Case:
    name: str
    node: Any
    opset: int
    inputs: dict[str, NDArray[Any]]
    outputs: Arrays | None = None  # Only a case from the files has them.

    def model(self) -> Any:
        inputs = [
            helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(x.dtype), x.shape)
            for name, x in self.inputs.items()
        ]
        outputs = [onnx.ValueInfoProto(name=name) for name in self.node.output if name]
        graph = helper.make_graph([self.node], self.name, inputs, outputs)
        opsets = [helper.make_opsetid("", self.opset)]
        return helper.make_model(graph, opset_imports=opsets, ir_version=10)

    def is_valid(self) -> bool:
        context = onnx.checker.C.CheckerContext()
        context.ir_version, context.opset_imports = onnx.IR_VERSION, {"": self.opset}
        try:
            onnx.checker.check_node(self.node, context)
            onnx.shape_inference.infer_shapes(self.model(), check_type=True, strict_mode=True)
        except (onnx.checker.ValidationError, onnx.shape_inference.InferenceError):
            return False
        return True


def load_arrays(folder: Path, role: str, count: int) -> Arrays:
    files = (folder / f"test_data_set_0/{role}_{i}.pb" for i in range(count))
    return [numpy_helper.to_array(onnx.load_tensor(file)) for file in files]


def load_cases(root: Path) -> Iterator[Case]:
    for file in sorted(root.glob("*/model.onnx")):
        model = onnx.load(file)
        graph, node = model.graph, model.graph.node[0]
        ports = [*graph.input, *graph.output]
        if len(graph.node) > 1 or node.domain or node.op_type in RANDOM_OPERATORS:
            continue
        if file.parent.name.startswith("test_training_dropout") and "zero" not in file.parent.name:
            continue  # It draws random numbers.
        if not all(port.type.HasField("tensor_type") for port in ports):
            continue
        arrays = load_arrays(file.parent, "input", len(graph.input))
        inputs = dict(zip((port.name for port in graph.input), arrays, strict=True))
        outputs = load_arrays(file.parent, "output", len(graph.output))
        yield Case(file.parent.name, node, model.opset_import[0].version, inputs, outputs)


def in_opset(case: Case, opset: int) -> Case:
    """Inputs that the version has as attributes become attributes."""
    schema = onnx.defs.get_schema(case.node.op_type, opset)
    node, inputs = copy.deepcopy(case.node), dict(case.inputs)
    formals = onnx.defs.get_schema(node.op_type, case.opset).inputs
    for position, formal in reversed(list(enumerate(formals[: len(node.input)]))):
        if formal.name in schema.attributes and node.input[position] in inputs:
            value = inputs.pop(node.input.pop(position)).tolist()
            if value != []:
                node.attribute.append(helper.make_attribute(formal.name, value))
    return Case(f"{case.name} in opset {opset}", node, opset, inputs)


def other_versions(case: Case) -> Iterator[Case]:
    opsets = [opset for opset in OPSETS if onnx.defs.has(case.node.op_type, opset)]
    versions = {opset: onnx.defs.get_schema(case.node.op_type, opset) for opset in opsets}
    own = onnx.defs.get_schema(case.node.op_type, case.opset).since_version
    latest = {schema.since_version: opset for opset, schema in versions.items()}
    return (in_opset(case, opset) for version, opset in latest.items() if version != own)


def in_type(case: Case, element_type: int, old: Any = np.float32) -> Case:
    """Inputs whose type the operator fixes keep it."""
    dtype = helper.tensor_dtype_to_np_dtype(element_type)
    formals = onnx.defs.get_schema(case.node.op_type, case.opset).inputs
    pairs = zip(case.node.input, formals, strict=False)
    fixed = {name for name, formal in pairs if len(formal.types) == 1}
    inputs = {
        name: x.astype(dtype) if x.dtype == old and name not in fixed else x
        for name, x in case.inputs.items()
    }
    return Case(f"{case.name} in {dtype}", case.node, case.opset, inputs)


def onnx_runtime(case: Case) -> Arrays | None:
    with contextlib.suppress(Exception):  # It has no kernel for some versions and types.
        session = onnxruntime.InferenceSession(case.model().SerializeToString())
        return list(session.run(None, case.inputs))
    return None


def reference(case: Case) -> Arrays | None:
    with contextlib.suppress(Exception):  # It lacks some versions, and raises whatever NumPy does.
        evaluator: Any = onnx.reference.ReferenceEvaluator(case.model())
        return [np.asarray(output) for output in evaluator.run(None, case.inputs)]
    return None


def run_tenon(command: list[str], case: Case) -> Arrays | str:
    """The outputs, or the error."""
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        onnx.save(case.model(), folder / "model.onnx")
        arguments = [str(folder / "model.onnx"), f"--output-dir={folder}"]
        for position, (port, x) in enumerate(case.inputs.items()):
            onnx.save_tensor(numpy_helper.from_array(x), folder / f"{position}.pb")
            arguments.append(f"--input={port}={folder}/{position}.pb")
        result = subprocess.run([*command, *arguments], capture_output=True, text=True)
        if result.returncode != 0:
            return f"status {result.returncode}: {' '.join(result.stderr.split())}"
        return [np.load(file) for file in result.stdout.splitlines()]


def difference(actual: NDArray[Any], expected: NDArray[Any], tolerance: float) -> str:
    if actual.shape != expected.shape:
        return f"the shape is {actual.shape}, not {expected.shape}"
    if actual.dtype.kind != "f":
        return "" if np.array_equal(actual, expected) else "the integers differ"
    if actual.itemsize == 4:
        tolerance = max(tolerance, TOLERANCES[TensorProto.FLOAT])
    overflows = np.isinf(expected.astype(actual.dtype))
    expected = np.where(overflows, expected.astype(actual.dtype), expected).astype(np.float64)
    scale = np.abs(expected[np.isfinite(expected)]).max(initial=0) or 1
    if np.allclose(actual, expected, rtol=0, atol=tolerance * scale, equal_nan=True):
        return ""
    return f"off by {np.nanmax(np.abs(actual - expected)) / scale:.1e} of the largest output"


def is_trusted(peer: Callable[[Case], Arrays | None], case: Case) -> bool:
    """A peer that cannot run the case as it is may yet run another version of it."""
    if case.name in OVERRULED_CASES:
        return peer is onnx_runtime
    answer = peer(case)
    if answer is None or case.outputs is None:
        return True
    pairs = zip(answer, case.outputs, strict=True)
    return not any(difference(*pair, TOLERANCES[TensorProto.BFLOAT16]) for pair in pairs)


def judge(command: list[str], case: Case, expected: Arrays | None, tolerance: float) -> str:
    if expected is None or case.name in UNJUDGED_VARIANTS:
        return "without a peer's answer"
    actual = run_tenon(command, case)
    if isinstance(actual, str) and actual.startswith("status 1") and "not supported" in actual:
        return "refused"
    if isinstance(actual, str):
        faults = [actual]
    else:
        faults = [difference(*pair, tolerance) for pair in zip(actual, expected, strict=True)]
    if any(faults):
        print(f"{case.name}: {'; '.join(filter(None, faults))}", flush=True)
    return "different" if any(faults) else "the same"


def check_versions(command: list[str], case: Case) -> Iterator[str]:
    sizes = {x.itemsize for x in case.inputs.values() if x.dtype.kind in "fV"}
    tolerance = TOLERANCES[TensorProto.FLOAT16 if 2 in sizes else TensorProto.FLOAT]
    peers = [peer for peer in (onnx_runtime, reference) if is_trusted(peer, case)]
    for variant in filter(Case.is_valid, other_versions(case)):
        answers = filter(None, (peer(variant) for peer in peers))
        yield judge(command, variant, next(answers, None), tolerance)


def check_types(command: list[str], case: Case) -> Iterator[str]:
    if all(x.dtype != np.float32 for x in case.inputs.values()):
        return
    trusts_reference = is_trusted(reference, case)
    least_tolerance = 1e-6 if case.node.op_type in ROUNDED_BY_REFERENCE else 0
    for element_type in (TensorProto.DOUBLE, TensorProto.FLOAT16, TensorProto.BFLOAT16):
        variant = in_type(case, element_type)
        if variant.is_valid():
            dtype = helper.tensor_dtype_to_np_dtype(element_type)
            expected = reference(in_type(variant, TensorProto.DOUBLE, dtype))
            if case.node.op_type == "QuantizeLinear":  # It must divide in the type of its scale.
                expected = onnx_runtime(variant)
            elif not trusts_reference:
                expected = None
            yield judge(command, variant, expected, max(TOLERANCES[element_type], least_tolerance))


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", type=Path, help="the folder that holds ONNX's cases")
    parser.add_argument("--tenon", type=Path, required=True, help="the tenon command")
    parser.add_argument("--device", default="cpu")
    parser.add_argument("--operators", nargs="+", help="by default, all")
    arguments = parser.parse_args()

    warnings.simplefilter("ignore")
    onnxruntime.set_default_logger_severity(4)
    command = [str(arguments.tenon.resolve()), "run", f"--device={arguments.device}", "--threads=1"]
    versions: collections.Counter[str] = collections.Counter()
    types: collections.Counter[str] = collections.Counter()
    for case in load_cases(arguments.cases):
        if not arguments.operators or case.node.op_type in arguments.operators:
            versions.update(check_versions(command, case))
            types.update(check_types(command, case))
    print(f"Other opsets: {dict(versions)}\nOther types: {dict(types)}")
    return 1 if versions["different"] or types["different"] else 0


if __name__ == "__main__":
    sys.exit(main())
