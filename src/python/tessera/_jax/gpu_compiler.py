"""The process that compiles one Mosaic GPU module with JAX's CUDA plugin, and records its launch.

`mosaic_gpu` runs this file alone, as `python FILE REQUEST`, with the module on its standard input.
The plugin prints the PTX, and the launch is written as JSON to the request's `output`.

The plugin and the host function that it compiles call the CUDA driver. They get a `libcuda.so.1`
that is made here, of ctypes callbacks. It is a process of its own so that this library hides a real
driver from nothing else, and because the plugin aborts on what it refuses.
"""

import ctypes
import json
import mmap
import os
import pathlib
import re
import struct
import sys
from collections.abc import Callable
from typing import Any

_SONAME = b"libcuda.so.1"
_NOT_FOUND = 500  # CUDA_ERROR_NOT_FOUND
_CAPABILITY_ATTRIBUTES = (75, 76)  # CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR and _MINOR
_CLUSTER_DIMENSION = 4  # CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION
_ATTRIBUTE_BYTES = 72  # of a CUlaunchAttribute
_MAP_BYTES = 128
_SYMBOL_TABLE = 2  # SHT_SYMTAB


def _library(addresses: dict[str, int]) -> bytes:
    """An ELF shared object with no code: each symbol is absolute, at a function of this process."""
    with open(sys.executable, "rb") as interpreter:
        identity, machine = struct.unpack("<16s2xH", interpreter.read(20))
    strings, symbols = b"\0" + _SONAME + b"\0", bytes(24)
    for name, address in addresses.items():
        global_function, absolute = 0x12, 0xFFF1
        symbols += struct.pack("<IBxHQQ", len(strings), global_function, absolute, address, 0)
        strings += name.encode() + b"\0"
    count = len(addresses) + 1
    one_chain = struct.pack(f"<{count + 4}I", 1, count, count - 1, 0, *range(count))
    dynamic_at, dynamic_bytes = 64 + 3 * 56, 7 * 16
    symbols_at = dynamic_at + dynamic_bytes
    hash_at = symbols_at + len(symbols)
    strings_at = hash_at + len(one_chain)
    size = strings_at + len(strings)
    # DT_SONAME, DT_HASH, DT_STRTAB, DT_SYMTAB, DT_STRSZ, DT_SYMENT and DT_NULL.
    tags = (14, 1, 4, hash_at, 5, strings_at, 6, symbols_at, 10, len(strings), 11, 24, 0, 0)
    # PT_LOAD, PT_DYNAMIC and PT_GNU_STACK, all readable and writable.
    segments = ((1, 0, size, 1 << 16), (2, dynamic_at, dynamic_bytes, 8), (0x6474E551, 0, 0, 16))
    parts = [
        struct.pack("<16sHHIQQQI6H", identity, 3, machine, 1, 0, 64, 0, 0, 64, 56, 3, 0, 0, 0),
        *(struct.pack("<II6Q", t, 6, at, at, at, n, n, align) for t, at, n, align in segments),
        struct.pack("<14Q", *tags),
    ]
    return b"".join([*parts, symbols, one_chain, strings])


def _read(kind: Any, address: int, count: int) -> list[int]:
    return list((kind * count).from_address(address)) if count else []


def _word(argument: int) -> int:
    """The rest of the register that holds a 32-bit argument is undefined."""
    return argument & 0xFFFFFFFF


class _Driver:
    """Each method is a function of the driver, and takes its arguments as 64-bit integers."""

    def __init__(self, request: dict[str, Any]) -> None:
        self._request = request
        self._attributes = dict(zip(_CAPABILITY_ATTRIBUTES, request["capability"], strict=True))
        self._text = ctypes.create_string_buffer(b"no GPU is in use")
        self._callbacks: list[Any] = []
        self.parameter_bytes: list[int] = []
        self.maps: list[dict[str, Any]] = []
        self.launches: list[dict[str, Any]] = []

    def _give_handle(self, out: int) -> int:
        ctypes.c_uint64.from_address(out).value = ctypes.addressof(self._text)
        return 0

    def _give_device(self, out: int) -> int:
        ctypes.c_int.from_address(out).value = 0
        return 0

    def _give_attribute(self, out: int, attribute: int) -> int:
        ctypes.c_int.from_address(out).value = self._attributes.get(_word(attribute), 0)
        return 0

    def _encode_map(self, out: int, dtype: int, rank: int, base: int, *rest: int) -> int:
        shape, strides, box, _, _, swizzle, _, fill = rest
        mark = bytes.fromhex(self._request["map_mark"]) + struct.pack("<Q", len(self.maps))
        ctypes.memmove(out, mark.ljust(_MAP_BYTES, b"\0"), _MAP_BYTES)
        self.maps.append(
            {
                "dtype": _word(dtype),
                "base": base,
                "shape": _read(ctypes.c_uint64, shape, _word(rank)),
                "strides": _read(ctypes.c_uint64, strides, _word(rank) - 1),
                "box": _read(ctypes.c_uint32, box, _word(rank)),
                "swizzle": _word(swizzle),
                "fill": _word(fill),
            }
        )
        return 0

    def _launch(self, config: int, _function: int, parameters: int) -> int:
        *sizes, shared, attributes, count = struct.unpack("<7I12xQI", ctypes.string_at(config, 52))
        launch = {"grid": sizes[:3], "block": sizes[3:], "shared_bytes": shared}
        for index in range(count):
            kind, _, *values = _read(ctypes.c_uint32, attributes + index * _ATTRIBUTE_BYTES, 5)
            if kind == _CLUSTER_DIMENSION:
                launch["cluster"] = values
        addresses = _read(ctypes.c_uint64, parameters, len(self.parameter_bytes))
        data = map(ctypes.string_at, addresses, self.parameter_bytes)
        self.launches.append({**launch, "params": [value.hex() for value in data]})
        return 0

    def load(self, path: pathlib.Path) -> None:
        """From now on, whatever opens libcuda.so.1 in this process gets this driver."""
        functions: dict[str, tuple[int, Callable[..., int]]] = {
            "cuCtxGetCurrent": (1, self._give_handle),
            "cuCtxGetDevice": (1, self._give_device),
            "cuDeviceGetAttribute": (2, self._give_attribute),
            "cuFuncSetAttribute": (0, lambda: 0),
            "cuGetErrorString": (2, lambda _, out: self._give_handle(out)),
            "cuLaunchKernelEx": (3, self._launch),
            "cuModuleGetFunction": (1, self._give_handle),
            "cuModuleGetGlobal_v2": (0, lambda: _NOT_FOUND),
            "cuModuleLoadData": (1, self._give_handle),
            "cuModuleUnload": (0, lambda: 0),
            "cuTensorMapEncodeTiled": (12, self._encode_map),
        }
        addresses = {}
        for name, (count, function) in functions.items():
            callback = ctypes.CFUNCTYPE(ctypes.c_int, *[ctypes.c_uint64] * count)(function)
            self._callbacks.append(callback)
            addresses[name] = ctypes.cast(callback, ctypes.c_void_p).value or 0
        path.write_bytes(_library(addresses))
        ctypes.CDLL(str(path), ctypes.RTLD_GLOBAL)


def _parameter_bytes(ptx: str) -> list[int]:
    """The size of each parameter of the entry."""
    entry = re.search(r"\.entry\s+[\w$]+\s*\(([^)]*)\)", ptx)
    declarations = entry[1].split(",") if entry else []
    found = (re.search(r"\.[bfsu](\d+)\b[^\[]*(?:\[(\d+)\])?", each) for each in declarations)
    return [int(each[1]) // 8 * int(each[2] or 1) for each in found if each]


def _local_functions(path: str, names: list[str]) -> list[int]:
    """The offset of each in a library, by its full table of symbols."""
    with open(path, "rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as elf:
        table, count = struct.unpack_from("<Q12xH", elf, 40)
        sections = [struct.unpack_from("<4xI16xQQI", elf, table + 64 * i) for i in range(count)]
        symbols_at, size, link = next(each[1:] for each in sections if each[0] == _SYMBOL_TABLE)
        strings_at = sections[link][1]
        values = dict(struct.iter_unpack("<I4xQ8x", elf[symbols_at : symbols_at + size]))
        places = (elf.find(b"\0%s\0" % name.encode(), strings_at) + 1 for name in names)
        return [values[place - strings_at] for place in places]


def _register_nvptx(path: str, compile_module: Any) -> None:
    """JAX 0.10 asks LLVM for this target before it registers it, and exports no way to do so."""
    parts = [f"LLVMInitializeNVPTX{part}" for part in ("TargetInfo", "Target", "TargetMC")]
    known, *offsets = _local_functions(path, ["MosaicGpuCompile", *parts])
    base = (ctypes.cast(compile_module, ctypes.c_void_p).value or 0) - known
    for offset in offsets:
        ctypes.CFUNCTYPE(None)(base + offset)()


def _main() -> None:
    request = json.loads(sys.argv[1])
    output = pathlib.Path(request["output"])
    driver = _Driver(request)
    driver.load(output.with_name(_SONAME.decode()))
    compile_module = ctypes.CDLL(request["plugin"]).MosaicGpuCompile
    compile_module.restype = ctypes.POINTER(ctypes.c_void_p)
    if request["lacks_nvptx"]:
        _register_nvptx(request["plugin"], compile_module)
    module = sys.stdin.buffer.read()
    compiled = compile_module(module, len(module))
    ctypes.CDLL(None).fflush(None)
    if not compiled:
        os._exit(1)
    driver.parameter_bytes = _parameter_bytes(pathlib.Path(request["printed"]).read_text())
    buffers = (ctypes.c_uint64 * len(request["buffers"]))(*request["buffers"])
    function, host, kernel = compiled[:3]
    arguments = [function, None, ctypes.addressof(buffers)]
    if request["host_takes_kernel"]:
        arguments = [kernel, *arguments, None]
    ctypes.CFUNCTYPE(None, *[ctypes.c_void_p] * len(arguments))(host)(*arguments)
    output.write_text(json.dumps({"launches": driver.launches, "maps": driver.maps}))
    os._exit(0)  # the plugin's destructors would call a driver that Python has taken down


if __name__ == "__main__":
    _main()
