"""Runs models through Tenon's C API, so that a benchmark can time many runs in one process."""

from __future__ import annotations

import ctypes
from collections.abc import Mapping
from ctypes import POINTER, byref, c_char_p, c_int32, c_int64, c_size_t, c_uint32, c_void_p
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]

DTYPE_CODES = {"bool": 1, "int64": 5, "float32": 12}
DTYPE_NAMES = {code: name for name, code in DTYPE_CODES.items()}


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


class Library:
    def __init__(self, path: Path, threads: int) -> None:
        self.functions = ctypes.CDLL(str(path))
        self.functions.tenon_last_error.restype = c_char_p
        self.call("tenon_set_num_threads", threads)

    def call(self, name: str, *arguments: object) -> None:
        if getattr(self.functions, name)(*arguments) != 0:
            raise RuntimeError(self.functions.tenon_last_error().decode())


class Tensor:
    """Owns a handle to a tensor on the CPU."""

    def __init__(self, library: Library, handle: c_void_p) -> None:
        self.library = library
        self.handle = handle

    def __del__(self) -> None:
        self.library.functions.tenon_tensor_release(self.handle)

    @staticmethod
    def copy_of(library: Library, array: Array) -> Tensor:
        dense = np.asarray(array, order="C")
        data = (c_void_p(dense.ctypes.data), c_size_t(dense.nbytes))
        shape = Ints((c_int64 * dense.ndim)(*dense.shape), dense.ndim)
        handle = c_void_p()
        code = DTYPE_CODES[dense.dtype.name]
        library.call("tenon_from_host", *data, shape, code, None, byref(handle))
        return Tensor(library, handle)

    def __array__(self, dtype: object = None, copy: object = None) -> Array:
        info = TensorInfo()
        self.library.call("tenon_tensor_get_info", self.handle, byref(info))
        array = np.empty(info.shape.values[: info.shape.count], DTYPE_NAMES[info.dtype])
        data = (c_void_p(array.ctypes.data), c_size_t(array.nbytes))
        self.library.call("tenon_tensor_read", self.handle, info.dtype, *data)
        return array


class Model:
    """A model on the CPU, with default options."""

    def __init__(self, library: Library, path: Path, output_count: int) -> None:
        self.library = library
        self.output_count = output_count
        self.handle = c_void_p()
        library.call("tenon_model_load", bytes(path), None, byref(self.handle))

    def run(self, inputs: Mapping[str, Array | Tensor]) -> list[Tensor]:
        tensors = {
            name: value if isinstance(value, Tensor) else Tensor.copy_of(self.library, value)
            for name, value in inputs.items()
        }
        named = [NamedTensor(name.encode(), tensor.handle) for name, tensor in tensors.items()]
        outputs = (c_void_p * self.output_count)()
        self.library.call(
            "tenon_model_run",
            self.handle,
            (NamedTensor * len(named))(*named),
            c_size_t(len(named)),
            outputs,
            c_size_t(self.output_count),
        )
        return [Tensor(self.library, c_void_p(output)) for output in outputs]
