"""Times a case on the CPU, with Tenon and ONNX Runtime taking turns at whole runs."""

from __future__ import annotations

import statistics

import numpy as np

import c_api
import check_published
from onnx_runtime import OnnxRuntime
from zoo import fixtures
from zoo.cases import Case, Measurement, Result, median_us

TURN_SECONDS = 0.1


def error_of(case: Case, output: c_api.Array) -> float:
    """No two runtimes agree on the samples of a chaotic voice, so its spectrum counts, in dB."""
    voice = fixtures.VOICES.get(case.name)
    if voice and voice.published.nudged_input:
        return check_published.spectral_distance(output, np.load(case.data / "output.npy"))
    return case.error_of(output)


def error_of_peer(case: Case, peer: OnnxRuntime) -> float:
    """For a chaotic voice, that is its distance from itself when an input moves by one bit."""
    inputs = dict(peer.inputs)
    voice = fixtures.VOICES.get(case.name)
    if voice and (nudged := voice.published.nudged_input):
        inputs[nudged] = np.nextafter(inputs[nudged], np.float32(np.inf))
    return error_of(case, peer.session.run(None, inputs)[0])


def measure(library: c_api.Library, case: Case, threads: int, rounds: int) -> Result:
    model = c_api.Model(library, case.model, output_count=1)
    inputs = {name: c_api.Tensor.copy_of(library, x) for name, x in case.inputs().items()}
    peer = OnnxRuntime(case.model, case.data / "inputs", threads)
    error = error_of(case, np.asarray(model.run(inputs)[0]))
    peer_error = error_of_peer(case, peer)

    ours, theirs = [], []
    for _ in range(rounds):
        ours.append(median_us(lambda: model.run(inputs), TURN_SECONDS))
        theirs.append(median_us(peer.answer, TURN_SECONDS))
    return Result(
        case,
        Measurement(statistics.median(ours), error),
        Measurement(statistics.median(theirs), peer_error),
        model.profile(inputs),
    )
