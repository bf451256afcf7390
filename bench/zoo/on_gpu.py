"""Times Tenon's replays on a GPU. Cases are made ready side by side, and then take turns."""

from __future__ import annotations

import os
import statistics
from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor

import numpy as np

import c_api
from zoo.cases import Case, Measurement, Result, median_us

TURN_SECONDS = 0.025
WARM_UP_REPLAYS = 5


def prepare(library: c_api.Library, case: Case) -> c_api.Graph:
    precision = "model" if case.precision == "f32" else case.precision
    model = c_api.Model(library, case.model, 1, precision)
    inputs = {name: c_api.Tensor.copy_of(library, x) for name, x in case.inputs().items()}
    graph = c_api.Graph(model, inputs)
    for _ in range(WARM_UP_REPLAYS):
        graph.replay_and_wait()
    return graph


def measure(
    library: c_api.Library, cases: Sequence[Case], peers: Mapping[str, Measurement], rounds: int
) -> list[Result]:
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        graphs = list(pool.map(lambda case: prepare(library, case), cases))
    times = [
        [median_us(graph.replay_and_wait, TURN_SECONDS) for graph in graphs] for _ in range(rounds)
    ]
    results = []
    for case, graph, *own_times in zip(cases, graphs, *times, strict=True):
        error = case.error_of(np.asarray(graph.outputs[0]))
        tenon = Measurement(statistics.median(own_times), error)
        graph.profile()  # The first has cold caches.
        results.append(Result(case, tenon, peers.get(str(case)), graph.profile()))
    return results
