"""The driver that Triton is given, and the patches by which it takes NumPy arrays.

Which of an autotuner's configurations is fastest cannot be known here. So each is launched as a
trial, at every call, and the first that fits the chip is chosen.
"""

import contextlib
import dataclasses
import functools
import importlib
import math
import os
import re
import sys
import traceback
from collections.abc import Callable, Iterator, Sequence
from typing import Any
from unittest import mock

import numpy as np

from tessera import _files
from tessera._chip import Chip
from tessera._errors import TesseraError, UnsupportedError
from tessera._json import Json
from tessera._triton import arrays, parameters, writes
from tessera._triton.parameters import Launch

_OLDEST = (3, 6)
_DEVICE = -1  # Triton keeps kernels by device, and a real one must never get ours
_REGISTERS = 65536  # of a multiprocessor
_REGISTER_COUNT, _FRAME_SIZE = 0x2F, 0x11  # attributes in a cubin's .nv.info
_DESCRIPTORS = ("triton.tools.tensor_descriptor", "triton.experimental.gluon.nvidia.hopper")
# These hold the folder of the source, and nothing but a debugger reads them.
_DEBUG_SECTION = re.compile(r"\.section\s+\.debug_(?:info|abbrev|loc|ranges)\s*\{[^}]*\}")


def is_framework(path: str) -> bool:
    """Whether a file is Triton's, torch's, NumPy's or ours."""
    modules = filter(None, map(sys.modules.get, ("triton", "torch", "numpy")))
    return path.startswith((_files.OURS, *(os.path.join(each.__path__[0], "") for each in modules)))


def caller() -> Json:
    """The place of the innermost call that the user's code made."""
    for frame, line in traceback.walk_stack(None):
        if not is_framework(path := frame.f_code.co_filename) and _files.is_kernels(path):
            column = list(frame.f_code.co_positions())[frame.f_lasti // 2][2]
            return {"file": os.path.abspath(path), "line": line, "column": (column or 0) + 1}
    return {}


def _cubin_attribute(cubin: bytes, attribute: int) -> int:
    found = re.findall(
        rb"\x04%s\x08\x00..\0\0(..)\0\0" % re.escape(bytes([attribute])), cubin, re.DOTALL
    )
    return max((int.from_bytes(each, "little") for each in found), default=0)


@dataclasses.dataclass(frozen=True)
class _Function:
    """What stands for a function that the driver has loaded."""

    name: str
    ptx: str
    written: set[int] | None


class _Driver:
    """It is its own `utils`."""

    def __init__(self, chip: Chip, listen: Callable[[Launch], None]) -> None:
        self._chip = chip
        self._listen = listen
        self._is_timing = False
        self.utils = self

    def get_current_device(self) -> int:
        return _DEVICE

    def set_current_device(self, _device: int) -> None:
        """There is only one."""

    def get_current_stream(self, _device: int | None = None) -> int:
        return 0

    def get_device_capability(self, _device: int | None = None) -> tuple[int, ...]:
        return self._chip.capability

    def get_current_target(self) -> Any:
        major, minor = self._chip.capability
        return importlib.import_module("triton.backends.compiler").GPUTarget(
            "cuda", 10 * major + minor, 32
        )

    def get_active_torch_device(self) -> Any:
        return importlib.import_module("torch").device("cuda", 0)

    def get_device_interface(self) -> Any:
        return importlib.import_module("torch").cuda

    def get_device_properties(self, _device: int | None = None) -> dict[str, int]:
        return {
            "max_shared_mem": self._chip.shared_bytes,
            "max_num_regs": _REGISTERS,
            "multiprocessor_count": self._chip.cores,
            "warpSize": 32,
        }

    def load_binary(self, _name: str, cubin: bytes, *_: Any) -> tuple[Any, ...]:
        """The module, the function, its registers and spills, and how many threads it can have."""
        registers = _cubin_attribute(cubin, _REGISTER_COUNT)
        threads = min(1024, _REGISTERS // (math.ceil(max(registers, 1) / 8) * 8) // 32 * 32)
        return True, None, registers, _cubin_attribute(cubin, _FRAME_SIZE) // 4, threads

    def launcher_cls(self, source: Any, metadata: Any) -> Callable[..., None]:
        code = sys._getframe(1).f_locals["self"].asm  # of the kernel that is being loaded
        ptx = _DEBUG_SECTION.sub("", code["ptx"])
        function = _Function(metadata.name, ptx, writes.written_parameters(code["ttgir"]))
        return functools.partial(_launch, function, source, metadata)

    def get_benchmarker(self) -> Callable[..., Any]:
        return self.time

    def time(
        self, call: Callable[[], Any], quantiles: Sequence[float] | None = None, **_: Any
    ) -> Any:
        self._is_timing = True
        try:
            call()
        finally:
            self._is_timing = False
        return [0.0] * len(quantiles) if quantiles else 0.0

    def launch(self, function: _Function, description: Json, given: parameters.Parameters) -> None:
        operands = given.operands()
        self._listen(
            Launch(function.name, function.ptx, description, operands, caller(), self._is_timing)
        )


def _launch(function: _Function, source: Any, metadata: Any, *arguments: Any) -> None:
    """Takes the grid, six arguments that only the real launcher needs, and the kernel's own."""
    grid = [int(size) for size in arguments[:3]]
    if not math.prod(grid):
        return
    given = parameters.Parameters(function.written)
    layouts = iter(getattr(metadata, "tensordesc_meta", None) or ())
    for (parameter, kinds), argument in zip(source.signature.items(), arguments[9:], strict=True):
        for name, kind, value in parameters.flattened(str(parameter), kinds, argument):
            if kind.startswith("*"):
                given.add_pointer(name, value)
            elif kind.startswith("tensordesc"):
                given.add_descriptor(name, value, next(layouts, None))
            else:
                given.add_scalars(kind, value)
    if metadata.profile_scratch_size:
        raise UnsupportedError("a kernel that a profiler has instrumented is not modelled")
    grid[0] *= metadata.num_ctas
    scratch = None
    if size := metadata.global_scratch_size * math.prod(grid):
        allocate = importlib.import_module("triton.runtime._allocation")._allocator.get()
        scratch = allocate(size, metadata.global_scratch_align, 0)
    given.add_pointer("global_scratch", scratch, is_scratch=True)
    given.add_pointer("profile_scratch", None)
    description = {
        "entry": function.name,
        "grid": grid,
        "block": [32 * metadata.num_warps],
        "cluster": [metadata.num_ctas],
        "shared_bytes": metadata.shared,
        "params": given.described,
    }
    sys.modules["triton"].runtime.driver.active.launch(function, description, given)


def _taking_numpy(run: Callable[..., Any]) -> Callable[..., Any]:
    @functools.wraps(run)
    def patched(kernel: Any, /, *args: Any, **kwargs: Any) -> Any:
        keywords = {name: arrays.for_triton(value) for name, value in kwargs.items()}
        return run(kernel, *map(arrays.for_triton, args), **keywords)

    return patched


def _trying_all(run: Callable[..., Any], driver: _Driver) -> Callable[..., Any]:
    def patched(tuner: Any, /, *args: Any, **kwargs: Any) -> Any:
        with mock.patch.dict(vars(tuner), cache={}, cache_results=False, do_bench=driver.time):
            result = run(tuner, *args, **kwargs)
            chosen = tuner.best_config
        tuner.best_config = chosen
        return result

    return _taking_numpy(patched)


def _descriptor_patches(kind: Any) -> Iterator[Any]:
    check, from_tensor = kind.__post_init__, kind.from_tensor

    def checked(descriptor: Any) -> None:
        descriptor.base, padding = arrays.for_triton(descriptor.base), descriptor.padding
        if isinstance(descriptor.base, np.ndarray) and padding == "nan":
            is_float = "float" in arrays.dtype_of(descriptor.base)
            descriptor.padding = (
                "zero" if is_float else padding
            )  # the check asks as of torch's types
        check(descriptor)
        descriptor.padding = padding

    def of_array(tensor: Any, *args: Any, **kwargs: Any) -> Any:
        return from_tensor(arrays.for_triton(tensor), *args, **kwargs)

    yield mock.patch.object(kind, "__post_init__", checked)
    yield mock.patch.object(kind, "from_tensor", staticmethod(of_array))


@contextlib.contextmanager
def installed(triton: Any, chip: Chip, listen: Callable[[Launch], None]) -> Iterator[None]:
    """Inside, Triton compiles for the chip, and `listen` gets each launch in the GPU's place."""
    driver = _Driver(chip, listen)
    if tuple(map(int, re.findall(r"\d+", triton.__version__)[:2])) < _OLDEST:
        oldest = ".".join(map(str, _OLDEST))

        def refuse(*_: Any, **__: Any) -> None:
            raise TesseraError(
                f"Triton {triton.__version__} is too old; Tessera needs {oldest} or later"
            )

        with mock.patch.object(triton.runtime.JITFunction, "run", refuse):
            yield
        return
    runtime = triton.runtime
    patches: list[Any] = [
        mock.patch.object(runtime.driver, "_active", driver),
        mock.patch.object(runtime.JITFunction, "run", _taking_numpy(runtime.JITFunction.run)),
        mock.patch.object(runtime.Heuristics, "run", _taking_numpy(runtime.Heuristics.run)),
        mock.patch.object(runtime.Autotuner, "run", _trying_all(runtime.Autotuner.run, driver)),
    ]
    for module in map(importlib.import_module, _DESCRIPTORS):
        patches += _descriptor_patches(module.TensorDescriptor)
    with contextlib.ExitStack() as stack:
        for patch in patches:
            stack.enter_context(patch)
        yield
