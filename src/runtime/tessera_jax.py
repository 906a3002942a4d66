"""Makes the kernels of a Tessera package JAX functions.

    matmul = tessera_jax.load("release", "matmul", "tpu_v5e")
    c = jax.jit(matmul)(a, b)

A TPU kernel needs only JAX and this file. It works under `jit`, `vmap`, `shard_map` and
`jax.export`, and has no derivative. A Hopper kernel is handed on to tessera_jax_gpu.py.
"""

import dataclasses
import hashlib
import importlib
import json
import math
import os
import pathlib
import re
from collections.abc import Callable, Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax.experimental import pallas as pl
from jax.sharding import Mesh, PartitionSpec

FORMAT = 1

_DTYPES = {
    "bf16": "bfloat16",
    "f16": "float16",
    "f32": "float32",
    "f4E2M1FN": "float4_e2m1fn",
    "f8E4M3FN": "float8_e4m3fn",
    "f8E5M2": "float8_e5m2",
    **{f"i{bits}": f"int{bits}" for bits in (4, 8, 16, 32)},
    **{f"ui{bits}": f"uint{bits}" for bits in (4, 8, 16, 32)},
}


class PackageError(Exception):
    """The package is damaged, too new, or lacks what was asked for."""


@dataclasses.dataclass(frozen=True)
class _Step:
    """A launch, or an allocation if it has no config."""

    operands: list[str]
    results: list[str]
    types: list[jax.ShapeDtypeStruct]
    config: str | None
    aliases: dict[int, int]
    has_side_effect: bool

    def run(self, operands: Sequence[jax.Array]) -> Sequence[jax.Array]:
        if self.config is None:
            return [pl.empty(self.types[0].shape, self.types[0].dtype)]
        results: Sequence[jax.Array] = jax.ffi.ffi_call(
            "tpu_custom_call",
            self.types,
            has_side_effect=self.has_side_effect,
            input_output_aliases=self.aliases,
            custom_call_api_version=1,
            legacy_backend_config=self.config,
        )(*operands)
        return results


def _values(text: str) -> list[str]:
    return re.findall(r"%v\d+", text)


def _types(text: str) -> list[jax.ShapeDtypeStruct]:
    return [
        jax.ShapeDtypeStruct([int(n) for n in dims.split("x")[:-1]], jnp.dtype(_DTYPES[element]))
        for dims, element in re.findall(r"tensor<((?:\d+x)*)(\w+)>", text)
    ]


def _specs(line: str, key: str) -> tuple[PartitionSpec, ...]:
    shardings = re.findall(r"<@mesh, \[(.*?)\]>", line.split(f"{key}=")[1].split("=")[0])
    return tuple(
        PartitionSpec(*(tuple(re.findall(r"d\d+", axes)) or None for axes in dims.split("}")[:-1]))
        for dims in shardings
    )


def _step(line: str) -> _Step:
    results, call = line.split("stablehlo.custom_call", 1)
    config = re.search(r'backend_config = "([^"]*)"', call)
    aliases = re.findall(r"output_tuple_indices = \[(\d*)\], operand_index = (\d+)", call)
    return _Step(
        operands=_values(call.split(")")[0]),
        results=_values(results),
        types=_types(call.rsplit("->", 1)[1]),
        config=config[1].replace("\\22", '"') if config else None,
        aliases={int(operand): int(output or 0) for output, operand in aliases},
        has_side_effect="has_side_effect = true" in call,
    )


class Kernel:
    """A compiled program. Calling it takes and gives global arrays; one output is not a tuple."""

    def __init__(self, name: str, stablehlo: str) -> None:
        self.__name__ = name
        lines = [line.strip() for line in stablehlo.splitlines()]

        def first(*parts: str) -> str:
            return next((line for line in lines if any(part in line for part in parts)), "")

        main, manual = first("func.func public @main"), first("sdy.manual_computation")
        self.mesh_shape = tuple(int(n) for n in re.findall(r"=(\d+)", first("sdy.mesh")))
        self.inputs, self.outputs = (_types(part) for part in main.split("->"))
        self._arguments = _values(manual or main)
        self._local_inputs = _types(manual) if manual else self.inputs
        self._steps = [_step(line) for line in lines if "stablehlo.custom_call" in line]
        self._returned = _values(first("return %v"))
        self._in_specs = _specs(manual, "in_shardings") if manual else ()
        self._out_specs = _specs(manual, "out_shardings") if manual else ()

    def _check(self, arrays: Sequence[Any], expected: Sequence[jax.ShapeDtypeStruct]) -> None:
        if len(arrays) != len(expected):
            raise TypeError(f"{self.__name__} takes {len(expected)} arrays, not {len(arrays)}")
        for index, (array, wanted) in enumerate(zip(arrays, expected, strict=True)):
            if (array.shape, array.dtype) != (wanted.shape, wanted.dtype):
                raise TypeError(
                    f"input {index} of {self.__name__} is {array.dtype}{list(array.shape)}, "
                    f"and must be {wanted.dtype}{list(wanted.shape)}"
                )

    def per_device(self, *arrays: jax.Array) -> Any:
        """Runs on one device's arrays, inside a `shard_map` of yours with `check_vma=False`."""
        self._check(arrays, self._local_inputs)
        mesh = jax.sharding.get_abstract_mesh()
        devices = math.prod(mesh.shape[axis] for axis in mesh.manual_axes)
        if self.mesh_shape and devices != math.prod(self.mesh_shape):
            raise ValueError(
                f"{self.__name__} was proved for {math.prod(self.mesh_shape)} devices, "
                f"and this shard_map has {devices}"
            )
        # The whole program runs once for each element of a batch, as its launches share state.
        return jax.custom_batching.sequential_vmap(self._run)(*arrays)

    def _run(self, *arrays: jax.Array) -> Any:
        values = dict(zip(self._arguments, arrays, strict=True))
        for step in self._steps:
            results = step.run([values[name] for name in step.operands])
            values.update(zip(step.results, results, strict=True))
        outputs = tuple(values[name] for name in self._returned)
        return outputs[0] if len(outputs) == 1 else outputs

    def __call__(self, *arrays: jax.Array, devices: Sequence[Any] | None = None) -> Any:
        """Runs on `devices`, by default JAX's first; inside a `shard_map`, as `per_device`."""
        if not self.mesh_shape or jax.sharding.get_abstract_mesh().manual_axes:
            return self.per_device(*arrays)
        self._check(arrays, self.inputs)
        count = math.prod(self.mesh_shape)
        chosen = list(jax.devices()[:count] if devices is None else devices)
        if len(chosen) != count:
            raise ValueError(f"{self.__name__} runs on {count} devices, not on {len(chosen)}")
        axes = tuple(f"d{axis}" for axis in range(len(self.mesh_shape)))
        return jax.shard_map(
            self.per_device,
            mesh=Mesh(np.array(chosen).reshape(self.mesh_shape), axes),
            in_specs=self._in_specs,
            out_specs=self._out_specs[0] if len(self.outputs) == 1 else self._out_specs,
            check_vma=False,
        )(*arrays)


def _read(path: pathlib.Path) -> bytes:
    try:
        return path.read_bytes()
    except OSError as error:
        raise PackageError(f"cannot read {path}: {error.strerror}") from None


def _read_json(path: pathlib.Path) -> Any:
    try:
        return json.loads(_read(path))
    except ValueError as error:
        raise PackageError(f"{path} is damaged: {error}") from None


def _load_for_gpu(read: Callable[[Any], Any], library: str | os.PathLike[str] | None) -> Any:
    """`read` is given the module tessera_ffi, which only a GPU's users have to have."""
    ffi, gpu = map(importlib.import_module, ["tessera_ffi", "tessera_jax_gpu"])
    try:
        return gpu.Kernel(read(ffi), library)
    except ffi.PackageError as error:
        raise PackageError(str(error)) from None


def load_compiled(entry: str | os.PathLike[str]) -> Any:
    """Loads what `tessera compile` wrote, given the path of its NAME.json."""
    path = pathlib.Path(entry)
    if path.with_suffix(".h").exists() and _read_json(path)["target"].startswith("gpu_"):
        return _load_for_gpu(lambda ffi: ffi.read_compiled(path), None)
    return Kernel(path.stem, _read(path.with_suffix(".mlir")).decode())


def load(
    package: str | os.PathLike[str],
    name: str,
    target: str,
    library: str | os.PathLike[str] | None = None,
) -> Any:
    """Loads a kernel from an unpacked package, and checks it against the manifest's hash.

    `library` is for a GPU; tessera_ffi.py says what it is.
    """
    if target.startswith("gpu_"):
        return _load_for_gpu(lambda ffi: ffi.read(package, name, target), library)
    root = pathlib.Path(package)
    manifest = _read_json(root / "manifest.json")
    if manifest.get("format") != FORMAT:
        raise PackageError(
            f"{root} has format {manifest.get('format')}; this loader reads {FORMAT}"
        )
    entries = {
        (entry["name"], entry["target"]): entry
        for entry in manifest["kernels"]
        if entry["target"].startswith("tpu_")
    }
    if (name, target) not in entries:
        held = ", ".join(f"{n} for {t}" for n, t in entries) or "none"
        raise PackageError(f"{root} has no {name} for {target}; its TPU kernels are: {held}")
    file = f"{entries[name, target]['directory']}/{name}.mlir"
    contents = _read(root / file)
    if hashlib.sha256(contents).hexdigest() != manifest["files"].get(file, {}).get("sha256"):
        raise PackageError(f"{root / file} is damaged: its sha256 is not the manifest's")
    return Kernel(name, contents.decode())
