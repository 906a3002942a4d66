"""Drives the stand-in libcuda.so.1 through the CUDA driver API, as any CUDA program would."""

import ctypes
from dataclasses import dataclass

import numpy as np

MAX_DYNAMIC_SHARED = 8
CLUSTER_DIMENSION = 4
UNSIGNED_MAP_TYPES = {1: 0, 2: 1, 4: 2}


class DriverError(Exception):
    pass


@dataclass
class TensorMap:
    """A parameter: a tensor map over `array`. The box is outermost first, as NumPy's shapes are."""

    array: np.ndarray
    box: list
    swizzle_code: int


class Attribute(ctypes.Structure):
    _fields_ = (("id", ctypes.c_int64), ("value", ctypes.c_uint32 * 16))


class Config(ctypes.Structure):
    _fields_ = (
        ("grid", ctypes.c_uint32 * 3),
        ("block", ctypes.c_uint32 * 3),
        ("shared", ctypes.c_uint32),
        ("stream", ctypes.c_void_p),
        ("attributes", ctypes.POINTER(Attribute)),
        ("attribute_count", ctypes.c_uint32),
    )


def bf16_bits(values):
    """Small integers as bf16, which holds them exactly."""
    return (np.asarray(values, np.float32).view(np.uint32) >> 16).astype(np.uint16)


def from_bf16_bits(bits):
    return (bits.astype(np.uint32) << 16).view(np.float32)


def pointer(array):
    return ctypes.c_void_p(array.ctypes.data)


class Driver:
    def __init__(self, path):
        self.library = ctypes.CDLL(path)
        self.call("cuInit", 0)
        self.call("cuCtxPushCurrent_v2", self.create("cuDevicePrimaryCtxRetain", 0))

    def call(self, name, *arguments):
        result = getattr(self.library, name)(*arguments)
        if result:
            text = ctypes.c_char_p()
            self.library.cuGetErrorString(result, ctypes.byref(text))
            raise DriverError(text.value.decode())

    def create(self, name, *arguments):
        handle = ctypes.c_void_p()
        self.call(name, ctypes.byref(handle), *arguments)
        return handle

    def upload(self, array):
        assert array.flags.c_contiguous
        size = ctypes.c_size_t(array.nbytes)
        address = self.create("cuMemAlloc_v2", size)
        self.call("cuMemcpyHtoD_v2", address, pointer(array), size)
        return address

    def encode(self, param, address):
        array = param.array
        space = np.zeros(256, np.uint8)
        encoded = space[-space.ctypes.data % 128 :][:128]
        vectors = [
            np.array(array.shape[::-1], np.uint64),
            np.array(array.strides[-2::-1], np.uint64),
            np.array(param.box[::-1], np.uint32),
            np.ones(array.ndim, np.uint32),
        ]
        head = (pointer(encoded), UNSIGNED_MAP_TYPES[array.itemsize], array.ndim, address)
        tail = (0, param.swizzle_code, 0, 0)
        self.call("cuTensorMapEncodeTiled", *head, *map(pointer, vectors), *tail)
        return encoded

    def launch(self, ptx, entry, params, *, grid, threads, shared, cluster=1, lenient=False):
        """Runs a kernel. Arrays are copied to the device and back; scalars are NumPy's."""
        buffers, values = [], []
        for param in params:
            if isinstance(param, np.generic):
                values.append(np.array([param]))
                continue
            is_map = isinstance(param, TensorMap)
            array = param.array if is_map else param
            address = self.upload(array)
            buffers.append((array, address))
            values.append(self.encode(param, address) if is_map else np.uint64([address.value]))
        module = self.create("cuModuleLoadData", ptx.encode())
        function = self.create("cuModuleGetFunction", module, entry.encode())
        self.call("cuFuncSetAttribute", function, MAX_DYNAMIC_SHARED, shared)
        attribute = ctypes.pointer(Attribute(CLUSTER_DIMENSION, (cluster, 1, 1)))
        config = Config(grid, (threads, 1, 1), shared, None, attribute, 1)
        addresses = np.uint64([value.ctypes.data for value in values] + [0])
        self.library.tes_emu_configure(ctypes.c_bool(lenient), ctypes.c_uint64(0))
        try:
            self.call("cuLaunchKernelEx", ctypes.byref(config), function, pointer(addresses), None)
            for array, address in buffers:
                self.call("cuMemcpyDtoH_v2", pointer(array), address, ctypes.c_size_t(array.nbytes))
        finally:
            self.call("cuModuleUnload", module)
            for _, address in buffers:
                self.call("cuMemFree_v2", address)
