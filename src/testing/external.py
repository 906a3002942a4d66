"""The Python side of `tessera test`: the user's generators and references, and real TPUs.

external.py generate  NAME.json DIR FILE.py[:FUNCTION] SEED...    writes DIR/seedS.inK.npy
external.py reference NAME.json DIR FILE.py[:FUNCTION] IN.npy...  writes DIR/expectedK.npy
external.py tpu       NAME.json DIR DEVICE_KIND IN.npy...         writes DIR/outK.npy
"""

import importlib
import json
import runpy
import sys
import traceback
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

Array = np.typing.NDArray[Any]


class Refusal(Exception):
    """A fault that needs no traceback."""


class Shape(NamedTuple):
    name: str
    shape: tuple[int, ...]
    dtype: np.dtype[Any]


def dtype_named(name: str) -> np.dtype[Any]:
    """From Tessera's name of a type: bf16, i32, f8e4m3fn."""
    special = {"bool": "bool", "bf16": "bfloat16", "tf32": "float32"}
    kinds = {"i": "int", "u": "uint", "f": "float"}
    name = special.get(name) or kinds[name[0]] + name[1:].replace("e", "_e", 1)
    if hasattr(np, name) or name == "bool":
        return np.dtype(name)
    # A Python for Triton need not have it.
    return np.dtype(getattr(importlib.import_module("ml_dtypes"), name))


def shapes(kernel: dict[str, Any], role: str) -> list[Shape]:
    return [Shape(a["name"], tuple(a["shape"]), dtype_named(a["dtype"])) for a in kernel[role]]


def load_function(spec: str, default_name: str) -> Callable[..., Any]:
    path, _, name = spec.rpartition(":") if not spec.endswith(".py") else (spec, "", default_name)
    sys.path.insert(0, str(Path(path).parent))
    function: Callable[..., Any] | None = runpy.run_path(path).get(name)
    if function is None:
        raise Refusal(f"{path} defines no function '{name}'")
    return function


def load_inputs(kernel: dict[str, Any], paths: Sequence[str]) -> list[Array]:
    # NumPy reads bf16 and the smaller types as untyped bytes.
    arrays = zip(map(np.load, paths), shapes(kernel, "inputs"), strict=True)
    return [a.view(s.dtype) if a.dtype.kind == "V" else a for a, s in arrays]


def as_list(result: Any, wanted: Sequence[Shape], source: str) -> list[Any]:
    arrays = list(result) if isinstance(result, tuple | list) else [result]
    if len(arrays) != len(wanted):
        names = ", ".join(shape.name for shape in wanted)
        raise Refusal(f"{source} returned {len(arrays)} arrays; expected {len(wanted)} ({names})")
    return arrays


def generate(description: Path, folder: Path, spec: str, *seeds: str) -> None:
    function = load_function(spec, "generate")
    wanted = shapes(json.loads(description.read_bytes()), "inputs")
    for seed in seeds:
        arrays = as_list(function(np.random.default_rng(int(seed)), wanted), wanted, spec)
        for i, (array, (name, shape, dtype)) in enumerate(zip(arrays, wanted, strict=True)):
            if array is None:
                continue
            if np.shape(array) != shape:
                raise Refusal(f"{spec} gave {name} the shape {np.shape(array)}; expected {shape}")
            np.save(folder / f"seed{seed}.in{i}.npy", np.asarray(array).astype(dtype))


def reference(description: Path, folder: Path, spec: str, *inputs: str) -> None:
    kernel = json.loads(description.read_bytes())
    result = load_function(spec, "reference")(*load_inputs(kernel, inputs))
    for i, output in enumerate(as_list(result, shapes(kernel, "outputs"), spec)):
        array = np.asarray(output)
        exact = array.dtype.kind in "biu"
        np.save(folder / f"expected{i}.npy", array if exact else array.astype(np.float64))


def tpu(description: Path, folder: Path, device_kind: str, *inputs: str) -> None:
    jax = importlib.import_module("jax")
    kernel = json.loads(description.read_bytes())
    # JAX takes either name for a v5p.
    kinds = [device.device_kind.replace("TPU v5p", "TPU v5") for device in jax.devices()]
    if kinds.count(device_kind) < kernel["devices"]:
        raise Refusal(
            f"this test needs {kernel['devices']} x {device_kind}, but the JAX of {sys.executable} "
            f"finds {len(kinds)} x {kinds[0]}; $TESSERA_TPU_PYTHON names a Python that has libtpu"
        )
    function = importlib.import_module("tessera_jax").load_compiled(description)
    result = function(*load_inputs(kernel, inputs))
    for i, output in enumerate(as_list(result, shapes(kernel, "outputs"), kernel["name"])):
        np.save(folder / f"out{i}.npy", np.asarray(output))


def main(command: str, description: str, folder: str, *rest: str) -> int:
    commands: dict[str, Callable[..., None]] = {f.__name__: f for f in (generate, reference, tpu)}
    try:
        commands[command](Path(description), Path(folder), *rest)
    except Refusal as refusal:
        print(refusal, file=sys.stderr)
        return 2
    except Exception as error:
        frames = traceback.extract_tb(error.__traceback__)
        theirs = [frame for frame in frames if frame.filename not in (__file__, "<frozen runpy>")]
        lines = traceback.format_list(theirs) + traceback.format_exception_only(error)
        print("Traceback (most recent call last):\n", *lines, sep="", end="", file=sys.stderr)
        return 2
    return 0


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
