"""A call of a Mosaic GPU kernel as a `ptx` step: its PTX, and the description of its launch."""

import dataclasses
import functools
import struct
from collections.abc import Sequence

from tessera import _launches
from tessera import _stablehlo as hlo
from tessera._jax import gpu_names, mosaic_gpu
from tessera._json import Json
from tessera._stablehlo import Op, UnsupportedError

_CAPABILITY = (9, 0)
_MAP_BYTES = 128
# The host function is given addresses that no size or stride can be taken for.
_FIRST_ADDRESS = 0x5E5 << 52
_ADDRESS_STEP = 1 << 40


@dataclasses.dataclass(frozen=True)
class Call:
    """The step takes the call's operands. `results` has the call's position for each of its own."""

    name: str
    place: Json  # of its definition
    ptx: str
    launch: Json
    results: list[int]
    aliases: list[list[int]]


_compile = functools.lru_cache(maxsize=64)(mosaic_gpu.compile_module)


class _Parameters:
    """Reads the arrays and the tensor maps back out of what the host function passed."""

    def __init__(self, arrays: Sequence[str], maps: Sequence[Json]) -> None:
        self._arrays = arrays
        self._maps = maps

    def _address(self, value: int) -> Json | None:
        index, offset = divmod(value - _FIRST_ADDRESS, _ADDRESS_STEP)
        is_array = 0 <= index < len(self._arrays)
        return {"array": self._arrays[index], "offset": offset} if is_array else None

    def _map(self, number: int) -> Json:
        given = self._maps[number]
        base = self._address(given["base"])
        if not base or given["dtype"] >= len(_launches.MAP_DTYPES):
            raise UnsupportedError(
                "a tensor map of this kernel has a base or a type that is not modelled"
            )
        return {
            **base,
            **{key: given[key] for key in ("shape", "strides", "box")},
            "dtype": _launches.MAP_DTYPES[given["dtype"]],
            "swizzle": _launches.MAP_SWIZZLES[given["swizzle"]],
            "fill": "nan" if given["fill"] else "zero",
        }

    def describe(self, data: bytes) -> Json:
        if len(data) < 8 or len(data) % 8:
            return {"bytes": data.hex()}
        fields: list[Json] = []
        at = 0
        while at < len(data):
            if data.startswith(mosaic_gpu.MAP_MARK, at):
                fields.append(
                    {"at": at, "tensor_map": self._map(*struct.unpack_from("<Q", data, at + 8))}
                )
                at += _MAP_BYTES
            else:
                word = data[at : at + 8]
                address = self._address(int.from_bytes(word, "little"))
                fields.append({"at": at, **(address or {"bytes": word.hex()})})
                at += 8
        if len(fields) > 1:
            return {"struct": fields}
        return {key: value for key, value in fields[0].items() if key != "at"}


def refusal(op: Op) -> str:
    """Why a kernel cannot be taken, or nothing."""
    if hlo.call_target(op) != mosaic_gpu.CALL_TARGET:
        return (
            "a kernel that XLA compiles with Triton is not modelled; Tessera takes Pallas's Mosaic "
            "GPU kernels, and Triton kernels that Python launches"
        )
    return "a kernel that reaches other GPUs is not modelled" if mosaic_gpu.communicates(op) else ""


def describe(op: Op, aliases: Sequence[Sequence[int]], spellings: Sequence[str]) -> Call:
    """`aliases` pairs operands with results. `spellings` are the program's names for operands."""
    if reason := refusal(op):
        raise UnsupportedError(reason)
    module = mosaic_gpu.module_of(op)
    names = gpu_names.of_module(module)
    operands, results = list(op.operands), list(op.results)
    result_of = {operand: result for operand, result in sorted(map(tuple, aliases))}
    fresh = [index for index in range(len(results)) if index not in result_of.values()]

    def own_name(buffer: int) -> str:
        return names.buffers[buffer] if buffer < len(names.buffers) else ""

    def operand_name(index: int) -> str:
        """A plain name, such as `q`, says more than a wrapper's `refs[0]`."""
        aliased = own_name(len(operands) + result_of[index]) if index in result_of else ""
        known = list(filter(None, (own_name(index), aliased, spellings[index])))
        return min(known, key=lambda name: "[" in name, default=f"in{index}")

    wanted = [*map(operand_name, range(len(operands)))]
    wanted += [own_name(len(operands) + index) or f"out{index}" for index in fresh]
    arrays = _launches.distinct(wanted)
    uses = ["inout" if i in result_of else "in" for i in range(len(operands))] + ["out"] * len(
        fresh
    )
    types = [hlo.type_of(value) for value in (*operands, *(results[index] for index in fresh))]
    array_of = {result: operand for operand, result in result_of.items()}
    array_of |= {result: len(operands) + n for n, result in enumerate(fresh)}
    buffers = [*range(len(operands)), *(array_of[index] for index in range(len(results)))]
    addresses = tuple(_FIRST_ADDRESS + array * _ADDRESS_STEP for array in buffers)
    compiled = _compile(module, addresses, _CAPABILITY)
    parameters = _Parameters(arrays, compiled.maps)
    launch = {
        **compiled.launch,
        "arrays": [
            {
                "name": name,
                "dtype": _launches.dtype_name(own["dtype"]),
                "shape": own["shape"],
                "use": use,
            }
            for name, own, use in zip(arrays, types, uses, strict=True)
        ],
        "params": [parameters.describe(bytes.fromhex(each)) for each in compiled.launch["params"]],
        "shared": _launches.shared_parts(names.shared),
    }
    pairs = [[operand, position] for position, operand in enumerate(result_of)]
    place = (
        {"file": names.defined_at[0], "line": names.defined_at[1], "column": 1}
        if names.defined_at
        else {}
    )
    return Call(
        names.kernel or "kernel", place, compiled.ptx, launch, [*result_of.values(), *fresh], pairs
    )
