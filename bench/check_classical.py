"""Checks Tenon against scikit-learn, XGBoost and LightGBM, on models that they train and export.

With --speed, times ensembles of 500 trees beside ONNX Runtime instead.
"""

from __future__ import annotations

import argparse
import re
import statistics
import subprocess
import sys
import tempfile
import time
import warnings
from collections.abc import Callable
from ctypes import byref, c_size_t, c_void_p
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import onnxruntime

import c_api
import classical_models
from c_api import Array
from classical_models import Case

TOLERANCE = 1e-5

# Files that do not compute what their estimator does, where Tenon must be as near as ONNX Runtime.
# The first doubles the logit of two classes. The second rounds coefficients of 5e5 to float32.
INEXACT_EXPORTS = ("LinearDiscriminantAnalysis", "NuSVC")


def run_command(tenon: Path, device: str, case: Case, model: onnx.ModelProto) -> list[Array]:
    """The outputs, where indices of labels have become the labels that `tenon inspect` lists."""
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        onnx.save(model, folder / "model.onnx")
        np.save(folder / "x.npy", case.x)
        options = [f"--input=X={folder}/x.npy", f"--output-dir={folder}/y", f"--device={device}"]
        subprocess.check_output([tenon, "run", folder / "model.onnx", *options])
        outputs = [np.load(file) for file in sorted((folder / "y").iterdir())]
        report = subprocess.check_output([tenon, "inspect", folder / "model.onnx"], text=True)
    if labels := re.findall(r"^    value \d+: (.*)$", report, re.MULTILINE):
        outputs[0] = np.array(labels)[outputs[0]]
    return outputs


def answers(case: Case) -> list[Array]:
    """What the training library gives for each output of the exported model."""
    estimator = case.estimator
    if not hasattr(estimator, "predict"):
        return [estimator.transform(case.x)]
    for method in ("predict_proba", "decision_function", "transform"):
        if hasattr(estimator, method):
            return [estimator.predict(case.x), getattr(estimator, method)(case.x)]
    return [estimator.predict(case.x)]


def error(actual: Array, wanted: Array) -> float:
    """The largest difference as a share of the largest answer, or 1 if any label differs."""
    if wanted.dtype.kind != "f":
        return float(np.any(actual.ravel() != wanted.ravel()))
    if actual.size == 2 * wanted.size:
        actual = actual[:, 0]  # An SVM of two classes gives its decision function and the negation.
    return float(np.abs(actual.reshape(wanted.shape) - wanted).max() / np.abs(wanted).max())


def worst_error(outputs: list[Array], case: Case) -> float:
    return max(error(*pair) for pair in zip(outputs, answers(case), strict=True))


def run_peer(case: Case, model: onnx.ModelProto) -> list[Array]:
    """Of a classifier that ends in a ZipMap."""
    labels, maps = onnxruntime.InferenceSession(model.SerializeToString()).run(None, {"X": case.x})
    return [labels, np.array([[row[label] for label in case.estimator.classes_] for row in maps])]


def check(tenon: Path, device: str) -> bool:
    errors: dict[str, list[float]] = {"agree": [], "export differs": [], "FAIL": []}
    for case in classical_models.cases():
        model = case.export()
        worst = worst_error(run_command(tenon, device, case, model), case)
        verdict = "agree" if worst <= TOLERANCE else "FAIL"
        if verdict == "FAIL" and case.name.startswith(INEXACT_EXPORTS):
            is_no_worse = worst <= worst_error(run_peer(case, model), case) + TOLERANCE
            verdict = "export differs" if is_no_worse else "FAIL"
        print(f"{verdict:14} {worst:.1e} {case.name}", flush=True)
        errors[verdict].append(worst)
    for verdict, each in errors.items():
        print(f"{verdict}: {len(each)}, with errors of at most {max(each, default=0):.1e}")
    return not errors["FAIL"]


def tenon_calls(model: c_api.Model, batches: list[Array]) -> Callable[[int], None]:
    """Runs a batch by its number, with the arguments made beforehand."""
    functions = model.library.functions
    tensors = [c_api.Tensor.copy_of(model.library, batch) for batch in batches]
    inputs = [byref(c_api.NamedTensor(b"X", tensor.handle)) for tensor in tensors]
    output = (c_void_p * 1)()
    one = c_size_t(1)
    functions.tenon_tensor_release.argtypes = [c_void_p]

    def call(batch: int) -> None:
        if functions.tenon_model_run(model.handle, inputs[batch % len(tensors)], one, output, one):
            raise RuntimeError(functions.tenon_last_error().decode())
        functions.tenon_tensor_release(output[0])

    return call


def peer_calls(session: Any, batches: list[Array]) -> Callable[[int], None]:
    """The same for ONNX Runtime, through its quickest interface."""
    bindings = [session.io_binding() for _ in batches]
    for binding, batch in zip(bindings, batches, strict=True):
        binding.bind_cpu_input("X", batch)
        binding.bind_output(session.get_outputs()[0].name)
    return lambda batch: session.run_with_iobinding(bindings[batch % len(bindings)])


def median_seconds(call: Callable[[int], None], runs: int) -> float:
    times = []
    for batch in range(runs):
        start = time.perf_counter()
        call(batch)
        times.append(time.perf_counter() - start)
    time.sleep(0.05)  # Lets this side's threads stop spinning.
    return statistics.median(times)


def time_ensemble(library: c_api.Library, path: Path, x: Array, threads: int) -> None:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    session = onnxruntime.InferenceSession(path, options, providers=["CPUExecutionProvider"])
    model = c_api.Model(library, path, 1)
    difference = error(np.asarray(model.run({"X": x})[0]), session.run(None, {"X": x})[0])
    if not difference <= TOLERANCE:
        sys.exit(f"{path.stem}: the answers differ by {difference:.1e}")

    # The processor learns the branches of a row that is repeated, which traffic does not allow.
    workloads = {
        "a new row each time": (np.split(x[:1000], 1000), 2000),
        "the same row": ([x[:1]], 2000),
        f"{len(x)} rows": ([x], 3),
    }
    for name, (batches, runs) in workloads.items():
        sides = [tenon_calls(model, batches), peer_calls(session, batches)]
        rounds = [[median_seconds(side, runs) for side in sides] for _ in range(3)]
        ours, theirs = np.median(rounds, axis=0) * 1000
        print(
            f"{path.stem}, {name}: Tenon {ours:.4g} ms, "
            f"ONNX Runtime {theirs:.4g} ms, {theirs / ours:.2f}x"
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tenon", type=Path, default=Path("build/dev/bin/tenon"))
    parser.add_argument("--device", default="cpu")
    parser.add_argument("--speed", type=Path, metavar="FOLDER", help="keeps the ensembles there")
    parser.add_argument("--library", type=Path, default=Path("build/dev/lib/libtenon.so"))
    parser.add_argument("--threads", type=int, default=2)
    arguments = parser.parse_args()
    warnings.simplefilter("ignore")
    if not arguments.speed:
        sys.exit(0 if check(arguments.tenon, arguments.device) else 1)

    library = c_api.Library(arguments.library, arguments.threads)
    x, paths = classical_models.large_ensembles(arguments.speed)
    for path in paths:
        time_ensemble(library, path, x, arguments.threads)


if __name__ == "__main__":
    main()
