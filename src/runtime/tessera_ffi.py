"""Makes a Hopper kernel of a Tessera package a tvm-ffi function. It needs `apache-tvm-ffi`.

    kernel = tessera_ffi.load("release", "matmul")
    kernel.launch(a, b, c)  # any tensors that have DLPack: the inputs, and then the outputs

tessera_torch.py and tessera_jax.py build on this. Loading compiles the launcher around the kernel's
cubin, with `$CC` or `cc`. For a machine that has no C compiler, do that beforehand:

    python tessera_ffi.py release matmul matmul.so
    kernel = tessera_ffi.load("release", "matmul", library="matmul.so")
"""

import argparse
import dataclasses
import hashlib
import json
import os
import pathlib
import re
import shlex
import subprocess
import tempfile
from typing import Any

import tvm_ffi
from tvm_ffi import libinfo

FORMAT = 1
TARGET = "gpu_h100"

Path = str | os.PathLike[str]

# The name that NumPy, JAX and PyTorch give each type; DLPack's code; and its bits.
_DTYPES = {
    "bool": ("bool", "kDLBool", 8),
    "bf16": ("bfloat16", "kDLBfloat", 16),
    "f8e4m3fn": ("float8_e4m3fn", "kDLFloat8_e4m3fn", 8),
    "f8e5m2": ("float8_e5m2", "kDLFloat8_e5m2", 8),
    **{f"f{bits}": (f"float{bits}", "kDLFloat", bits) for bits in (16, 32, 64)},
    **{f"i{bits}": (f"int{bits}", "kDLInt", bits) for bits in (8, 16, 32, 64)},
    **{f"u{bits}": (f"uint{bits}", "kDLUInt", bits) for bits in (8, 16, 32, 64)},
}


class PackageError(Exception):
    """The package is damaged, too new, or lacks what was asked for."""


@dataclasses.dataclass(frozen=True)
class Port:
    """An input or an output."""

    name: str
    dtype: str  # as NumPy spells it
    shape: tuple[int, ...]
    updates: int | None  # the input that this output is
    initialiser: str  # of tessera_ffi_function.h's port_t


def _port(array: Any, buffer: int, is_output: bool, updates: int | None = None) -> Port:
    if array["dtype"] not in _DTYPES:
        raise PackageError(f"'{array['name']}' is {array['dtype']}, which only C can pass")
    dtype, code, bits = _DTYPES[array["dtype"]]
    name, shape = array["name"], array["shape"]
    fields = [
        "".join(f'"\\x{byte:x}"' for byte in name.encode()),
        f'"{dtype}{shape}"',
        buffer,
        int(is_output),
        -1 if updates is None else updates,
        f"{{{code}, {bits}, 1}}",
        len(shape),
        f"{{{', '.join(map(str, shape or [0]))}}}",
    ]
    return Port(name, dtype, tuple(shape), updates, f"{{{', '.join(map(str, fields))}}}")


def _ports(launch: Any) -> tuple[list[Port], list[Port]]:
    """A .tes kernel lists "buffers", and another compiler's "arrays"."""
    inputs: list[Port] = []
    outputs: list[Port] = []
    for index, array in enumerate(launch.get("buffers") or launch["arrays"]):
        use = array.get("role") or array["use"]
        updates = len(inputs) if use == "inout" else array.get("alias")
        if use in ("input", "in", "inout"):
            inputs.append(_port(array, index, is_output=False))
        if use in ("output", "out", "inout"):
            outputs.append(_port(array, index, is_output=True, updates=updates))
    return inputs, outputs


class Source:
    """A compiled kernel, from the texts of its NAME.h and NAME.launch.json."""

    def __init__(self, name: str, header: bytes, launch: bytes) -> None:
        self.name = name
        self.digest = hashlib.sha256(header + launch).hexdigest()
        self.inputs, self.outputs = _ports(json.loads(launch))
        self._header = header.decode()

    def build(self, library: Path) -> None:
        """Writes a shared library for `tvm_ffi.load_module`, whose function is `launch`."""
        runtime = pathlib.Path(__file__).parent
        ffi = pathlib.Path(libinfo.find_libtvm_ffi())
        # The first is NAME_kernel_for_any_card, in a header that has one.
        describes = re.findall(r"const tessera_kernel_t\* (\w+)\(void\);", self._header)[0]
        text = (
            f"{self._header}#define TESSERA_KERNEL {describes}\n#define TESSERA_PORTS "
            f"{', '.join(port.initialiser for port in self.inputs + self.outputs)}\n"
            '#include "tessera_ffi_function.h"\n'
            f"TVM_FFI_DLL_EXPORT int __tvm_ffi_is_{self.digest}(void) {{ return 0; }}\n"
        )
        compiler = shlex.split(os.environ.get("CC", "cc"))
        includes = [runtime, libinfo.find_include_path(), libinfo.find_dlpack_include_path()]
        command = [
            *(*compiler, "-O2", "-shared", "-fPIC", "-fvisibility=hidden", "-o", library),
            *(f"-I{folder}" for folder in includes),
            *(runtime / "tessera_runtime.c", "-xc", "-"),
            *(f"-L{ffi.parent}", f"-l:{ffi.name}", "-ldl", "-pthread"),
        ]
        try:
            subprocess.run(command, input=text, text=True, capture_output=True, check=True)
        except (OSError, subprocess.CalledProcessError) as error:
            raise PackageError(
                f"cannot compile the launcher of {self.name}; set CC to a C compiler, or give a "
                f"`library` that was built elsewhere: {getattr(error, 'stderr', error)}"
            ) from None


class Kernel:
    """`launch` takes `inputs` and then `outputs`, checks them, and queues the kernel."""

    def __init__(self, source: Source, library: Path | None = None) -> None:
        self.name, self.digest = source.name, source.digest
        self.inputs, self.outputs = source.inputs, source.outputs
        with tempfile.TemporaryDirectory() as folder:
            if library is None:
                library = pathlib.Path(folder) / "kernel.so"
                source.build(library)
            module = tvm_ffi.load_module(os.path.abspath(library))
        if not module.implements_function(f"is_{source.digest}"):
            raise PackageError(f"{library} was not built from this {source.name}")
        self.launch: tvm_ffi.Function = module.launch


def _read(path: pathlib.Path, sha256: str | None = None) -> bytes:
    try:
        contents = path.read_bytes()
    except OSError as error:
        raise PackageError(f"cannot read {path}: {error.strerror}") from None
    if sha256 not in (None, hashlib.sha256(contents).hexdigest()):
        raise PackageError(f"{path} is damaged: its sha256 is not the manifest's")
    return contents


def read_compiled(entry: Path) -> Source:
    """Reads what `tessera compile` wrote, given the path of its NAME.json."""
    path = pathlib.Path(entry)
    return Source(path.stem, *(_read(path.with_suffix(end)) for end in (".h", ".launch.json")))


def read(package: Path, name: str, target: str = TARGET) -> Source:
    """Reads a kernel of an unpacked package, and checks it against the manifest's hashes."""
    root = pathlib.Path(package)
    try:
        manifest = json.loads(_read(root / "manifest.json"))
    except ValueError as error:
        raise PackageError(f"{root / 'manifest.json'} is damaged: {error}") from None
    if (found := manifest.get("format")) != FORMAT:
        raise PackageError(f"{root} has format {found}; this loader reads {FORMAT}")
    folders = {k["name"]: k["directory"] for k in manifest["kernels"] if k["target"] == target}
    if name not in folders or not target.startswith("gpu_"):
        held = ", ".join(k["name"] for k in manifest["kernels"] if k["target"] == TARGET) or "none"
        raise PackageError(f"{root} has no GPU kernel {name} for {target}; it has: {held}")
    files = [f"{folders[name]}/{name}{end}" for end in (".h", ".launch.json")]
    hashes = [manifest["files"].get(file, {}).get("sha256", "") for file in files]
    return Source(name, *map(_read, [root / file for file in files], hashes))


def load(package: Path, name: str, target: str = TARGET, library: Path | None = None) -> Kernel:
    return Kernel(read(package, name, target), library)


def main() -> None:
    parser = argparse.ArgumentParser(description="Builds a kernel's tvm-ffi library.")
    for argument in ("package", "name", "library"):
        parser.add_argument(argument)
    given = parser.parse_args()
    try:
        read(given.package, given.name).build(given.library)
    except PackageError as error:
        parser.error(str(error))


if __name__ == "__main__":
    main()
