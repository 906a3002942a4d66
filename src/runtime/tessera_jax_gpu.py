"""What tessera_jax.py gives for a Hopper kernel. It needs `apache-tvm-ffi` and `jax-tvm-ffi`."""

from typing import Any

import jax
import jax_tvm_ffi
import tessera_ffi

# XLA takes one handler for a name, and a name for each kernel's code.
_registered: set[str] = set()


class Kernel:
    """Runs on XLA's stream, on one device: split arrays with `shard_map`. It has no derivative."""

    def __init__(self, source: tessera_ffi.Source, library: tessera_ffi.Path | None = None) -> None:
        self.__name__ = source.name
        self.inputs, self.outputs = (
            [jax.ShapeDtypeStruct(port.shape, port.dtype) for port in ports]
            for ports in (source.inputs, source.outputs)
        )
        target = f"tessera_{source.digest}"
        if target not in _registered:
            launch = tessera_ffi.Kernel(source, library).launch
            for platform in ("gpu", "cpu"):  # the CPU's arrays are for the emulator
                jax_tvm_ffi.register_ffi_target(target, launch, platform=platform)
            _registered.add(target)
        self._names = [port.name for port in source.inputs]
        self._call = jax.ffi.ffi_call(
            target,
            self.outputs,
            vmap_method="sequential",
            input_output_aliases={
                port.updates: index
                for index, port in enumerate(source.outputs)
                if port.updates is not None
            },
        )

    def __call__(self, *arrays: jax.Array) -> Any:
        given = [jax.ShapeDtypeStruct(array.shape, array.dtype) for array in arrays]
        if given != self.inputs:
            wanted, got = (
                [f"{array.dtype}{list(array.shape)}" for array in each]
                for each in (self.inputs, given)
            )
            signature = ", ".join(map(": ".join, zip(self._names, wanted, strict=True)))
            raise TypeError(f"{self.__name__} takes ({signature}), not ({', '.join(got)})")
        outputs = self._call(*arrays)
        return outputs[0] if len(outputs) == 1 else tuple(outputs)
