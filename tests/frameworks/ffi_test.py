"""The path that a card takes: tensors in device memory, and the caller's stream."""

import ctypes
import importlib
import os
import shutil
import subprocess
import sys

import numpy as np
import pytest
import tvm_ffi

from tests.frameworks.release import emulator, integers, release

__all__ = ["release"]

CUDA = 2


class DLTensor(ctypes.Structure):
    _fields_ = (
        ("data", ctypes.c_uint64),
        ("device_type", ctypes.c_int32),
        ("device_id", ctypes.c_int32),
    )


class OnDevice:
    """A copy of an array in the emulator's memory, which DLPack shows as a CUDA tensor."""

    def __init__(self, array, ordinal=0, offset=0):
        self.array, self.ordinal, self.cuda = array, ordinal, emulator()
        context, address = ctypes.c_void_p(), ctypes.c_uint64()
        assert self.cuda.cuDevicePrimaryCtxRetain(ctypes.byref(context), 0) == 0
        assert self.cuda.cuCtxPushCurrent_v2(context) == 0
        assert (
            self.cuda.cuMemAlloc_v2(ctypes.byref(address), ctypes.c_size_t(array.nbytes + offset))
            == 0
        )
        self.address = ctypes.c_uint64(address.value + offset)
        assert (
            self.cuda.cuMemcpyHtoD_v2(self.address, array.ctypes, ctypes.c_size_t(array.nbytes))
            == 0
        )

    def __dlpack__(self, **_):
        capsule = self.array.__dlpack__()
        pointer_of = ctypes.pythonapi.PyCapsule_GetPointer
        pointer_of.restype, pointer_of.argtypes = (
            ctypes.c_void_p,
            [ctypes.py_object, ctypes.c_char_p],
        )
        tensor = DLTensor.from_address(pointer_of(capsule, b"dltensor"))
        tensor.data, tensor.device_type, tensor.device_id = self.address.value, CUDA, self.ordinal
        return capsule

    def __dlpack_device__(self):
        return CUDA, self.ordinal

    def fetch(self):
        copy = np.empty_like(self.array)
        assert (
            self.cuda.cuMemcpyDtoH_v2(copy.ctypes, self.address, ctypes.c_size_t(copy.nbytes)) == 0
        )
        return copy


@pytest.fixture(scope="module")
def tessera_ffi(release):
    return importlib.import_module("tessera_ffi")


@pytest.fixture(scope="module")
def transpose(release, tessera_ffi):
    return tessera_ffi.load(release, "transpose").launch


X, ZEROS = integers(100, 72), np.zeros((72, 100), np.float32)


def test_on_the_callers_stream(transpose):
    x, y = OnDevice(X), OnDevice(ZEROS)
    device = tvm_ffi.device("cuda:0")
    with tvm_ffi.use_raw_stream(device, 0x1234), pytest.raises(RuntimeError, match="not a stream"):
        transpose(x, y)
    assert not y.fetch().any()
    stream = ctypes.c_void_p()
    assert emulator().cuStreamCreate(ctypes.byref(stream), 0) == 0
    with tvm_ffi.use_raw_stream(device, stream.value):
        transpose(x, y)
    np.testing.assert_array_equal(y.fetch(), X.T)


def test_on_the_tensors_device(transpose):
    with pytest.raises(RuntimeError, match="there is no device 1"):
        transpose(OnDevice(X, 1), OnDevice(ZEROS, 1))
    with pytest.raises(ValueError, match="'x' and 'y' are on different devices"):
        transpose(OnDevice(X), ZEROS)


def test_refuses(transpose):
    with pytest.raises(ValueError, match="'x' is misaligned"):
        transpose(OnDevice(X, offset=4), OnDevice(ZEROS))
    with pytest.raises(TypeError, match="takes 2 tensors"):
        transpose(X)
    with pytest.raises(TypeError, match="'y' must be a tensor"):
        transpose(X, 1)


def test_cpu_tensors_are_only_for_the_emulator(release):
    script = f"""import numpy, tessera_ffi
launch = tessera_ffi.load({str(release)!r}, "transpose").launch
launch(*(numpy.ones(s, "f") for s in [(100, 72), (72, 100)]))"""
    done = subprocess.run(
        [sys.executable, "-c", script],
        env=os.environ | {"PYTHONPATH": str(release / "runtime")},
        capture_output=True,
        text=True,
    )
    assert "ValueError: the tensors are on the CPU, and must be on a CUDA device" in done.stderr


def test_a_library_that_was_built_beforehand(release, tessera_ffi, tmp_path, monkeypatch):
    library = tmp_path / "transpose.so"
    script = release / "runtime/tessera_ffi.py"
    subprocess.run([sys.executable, script, release, "transpose", library], check=True)
    monkeypatch.setenv("CC", "absent")
    with pytest.raises(tessera_ffi.PackageError, match="set CC to a C compiler"):
        tessera_ffi.load(release, "transpose")
    y = ZEROS.copy()
    tessera_ffi.load(release, "transpose", library=library).launch(X, y)
    np.testing.assert_array_equal(y, X.T)
    with pytest.raises(tessera_ffi.PackageError, match="not built from this matmul"):
        tessera_ffi.load(release, "matmul", library=library)


def test_a_damaged_package(release, tessera_ffi, tmp_path):
    shutil.copytree(release, tmp_path / "copy")
    header = tmp_path / "copy/kernels/matmul/gpu_h100/matmul.h"
    header.unlink()
    header.write_text("")
    with pytest.raises(tessera_ffi.PackageError, match=r"matmul\.h is damaged"):
        tessera_ffi.load(tmp_path / "copy", "matmul")
