"""Runs models through Tenon's C API, so that a benchmark can time many runs in one process."""

from __future__ import annotations

import ctypes
from collections.abc import Iterable, Mapping
from ctypes import (
    POINTER,
    byref,
    c_char_p,
    c_double,
    c_int32,
    c_int64,
    c_size_t,
    c_uint32,
    c_void_p,
)
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]

DTYPE_CODES = {"bool": 1, "int64": 5, "float32": 12, "float64": 13}
DTYPE_NAMES = {code: name for name, code in DTYPE_CODES.items()}
PRECISION_CODES = {"model": 0, "tf32": 1, "f16": 2, "bf16": 3}


class Ints(ctypes.Structure):
    _fields_ = [("values", POINTER(c_int64)), ("count", c_size_t)]


class NamedTensor(ctypes.Structure):
    _fields_ = [("name", c_char_p), ("tensor", c_void_p)]


class TensorInfo(ctypes.Structure):
    _fields_ = [
        ("device", c_void_p),
        ("shape", Ints),
        ("strides", Ints),
        ("element_count", c_int64),
        ("dtype", c_int32),
        ("flags", c_uint32),
    ]


class ModelOptions(ctypes.Structure):
    _fields_ = [
        ("size", c_uint32),
        ("precision", c_int32),
        ("device", c_void_p),
        ("max_plans", c_size_t),
        ("weights_files", c_void_p),
        ("weights_file_count", c_size_t),
    ]


class KernelTime(ctypes.Structure):
    _fields_ = [("name", c_char_p), ("operands", c_char_p), ("seconds", c_double)]


@dataclass(frozen=True)
class Kernel:
    name: str
    operands: str
    seconds: float


def copy_kernels(times: Iterable[KernelTime]) -> list[Kernel]:
    return [Kernel(time.name.decode(), time.operands.decode(), time.seconds) for time in times]


class Library:
    """Tenon, with the one device that its tensors and models go to."""

    def __init__(self, path: Path, threads: int, device: str = "cpu") -> None:
        self.functions = ctypes.CDLL(str(path))
        self.functions.tenon_last_error.restype = c_char_p
        self.call("tenon_set_num_threads", threads)
        self.device = self.make("tenon_device_get", device.encode())

    def call(self, name: str, *arguments: object) -> None:
        if getattr(self.functions, name)(*arguments) != 0:
            raise RuntimeError(self.functions.tenon_last_error().decode())

    def make(self, name: str, *arguments: object) -> c_void_p:
        """Calls a function whose last parameter receives a handle."""
        handle = c_void_p()
        self.call(name, *arguments, byref(handle))
        return handle

    def describe_device(self) -> str:
        text = c_char_p()
        self.call("tenon_device_description", self.device, byref(text))
        return (text.value or b"").decode()


class Handle:
    """Owns an object of the C API."""

    def __init__(self, library: Library, kind: str, handle: c_void_p) -> None:
        self.library = library
        self.handle = handle
        self.release = getattr(library.functions, f"tenon_{kind}_release")

    def __del__(self) -> None:
        self.release(self.handle)


class Tensor(Handle):
    def __init__(self, library: Library, handle: c_void_p) -> None:
        super().__init__(library, "tensor", handle)

    @staticmethod
    def copy_of(library: Library, array: Array) -> Tensor:
        dense = np.asarray(array, order="C")
        data = (c_void_p(dense.ctypes.data), c_size_t(dense.nbytes))
        shape = Ints((c_int64 * dense.ndim)(*dense.shape), dense.ndim)
        code = DTYPE_CODES[dense.dtype.name]
        return Tensor(library, library.make("tenon_from_host", *data, shape, code, library.device))

    def __array__(self, dtype: object = None, copy: object = None) -> Array:
        info = TensorInfo()
        self.library.call("tenon_tensor_get_info", self.handle, byref(info))
        array = np.empty(info.shape.values[: info.shape.count], DTYPE_NAMES[info.dtype])
        data = (c_void_p(array.ctypes.data), c_size_t(array.nbytes))
        self.library.call("tenon_tensor_read", self.handle, info.dtype, *data)
        return array


def as_arguments(tensors: Mapping[str, Tensor]) -> tuple[object, c_size_t]:
    named = [NamedTensor(name.encode(), tensor.handle) for name, tensor in tensors.items()]
    return (NamedTensor * len(named))(*named), c_size_t(len(named))


class Model:
    def __init__(
        self, library: Library, path: Path, output_count: int, precision: str = "model"
    ) -> None:
        options = ModelOptions(
            ctypes.sizeof(ModelOptions), PRECISION_CODES[precision], library.device
        )
        self.library = library
        self.output_count = output_count
        self.handle = library.make("tenon_model_load", bytes(path), byref(options))
        self.owner = Handle(library, "model", self.handle)

    def run(self, inputs: Mapping[str, Array | Tensor]) -> list[Tensor]:
        tensors = {
            name: value if isinstance(value, Tensor) else Tensor.copy_of(self.library, value)
            for name, value in inputs.items()
        }
        outputs = (c_void_p * self.output_count)()
        count = c_size_t(self.output_count)
        self.library.call("tenon_model_run", self.handle, *as_arguments(tensors), outputs, count)
        return [Tensor(self.library, c_void_p(output)) for output in outputs]

    def profile(self, inputs: Mapping[str, Tensor]) -> list[Kernel]:
        """Of a runner's second run, whose memory has been touched."""
        library = self.library
        runner = Handle(library, "runner", library.make("tenon_runner_create", self.handle))
        for _ in range(2):
            made = library.make("tenon_runner_inspect", runner.handle, *as_arguments(inputs))
            inspection = Handle(library, "inspection", made)
        times, count = POINTER(KernelTime)(), c_size_t()
        library.call("tenon_inspection_times", inspection.handle, byref(times), byref(count))
        return copy_kernels(times[: count.value])


class Graph:
    """A captured run of a model."""

    def __init__(self, model: Model, inputs: Mapping[str, Tensor]) -> None:
        self.library = model.library
        self.library.call("tenon_capture_begin", self.library.device)
        try:
            self.outputs = model.run(inputs)
        except RuntimeError:
            self.library.functions.tenon_capture_abort()
            raise
        self.graph = Handle(self.library, "graph", self.library.make("tenon_capture_end"))
        stream = self.library.make("tenon_stream_current", self.library.device)
        self.stream = Handle(self.library, "stream", stream)

    def replay_and_wait(self) -> None:
        self.library.call("tenon_graph_replay", self.graph.handle)
        self.library.call("tenon_stream_synchronize", self.stream.handle)

    def profile(self) -> list[Kernel]:
        count = c_size_t()
        self.library.call("tenon_graph_kernel_count", self.graph.handle, byref(count))
        times = (KernelTime * count.value)()
        self.library.call("tenon_graph_profile", self.graph.handle, times, count)
        return copy_kernels(times)
