"""Makes the Hopper kernels of a Tessera package PyTorch functions. It needs `apache-tvm-ffi`.

    matmul = tessera_torch.load("release", "matmul")
    c = matmul(a, b)

A kernel runs on the current stream of its tensors' device. It has no derivative.
"""

from collections.abc import Sequence

import tessera_ffi
import torch
from tessera_ffi import PackageError, Path

__all__ = ["Kernel", "PackageError", "load", "load_compiled"]


class Kernel:
    """Calling it gives new tensors, and those that it updates in place; one output is no tuple."""

    def __init__(self, kernel: tessera_ffi.Kernel) -> None:
        self.__name__ = kernel.name
        self.inputs, self.outputs = kernel.inputs, kernel.outputs
        self._launch = kernel.launch

    def _make_outputs(self, inputs: Sequence[torch.Tensor]) -> list[torch.Tensor]:
        device = inputs[0].device if inputs else "cuda" if torch.cuda.is_available() else "cpu"
        return [
            torch.empty(port.shape, dtype=getattr(torch, port.dtype), device=device)
            if port.updates is None
            else inputs[port.updates]
            for port in self.outputs
        ]

    def __call__(
        self, *inputs: torch.Tensor, out: torch.Tensor | Sequence[torch.Tensor] | None = None
    ) -> torch.Tensor | tuple[torch.Tensor, ...]:
        if len(inputs) != len(self.inputs) or not all(map(torch.is_tensor, inputs)):
            names = ", ".join(port.name for port in self.inputs)
            raise TypeError(f"{self.__name__} takes {len(self.inputs)} tensors: {names}")
        if out is None:
            out = self._make_outputs(inputs)
        outputs = (out,) if isinstance(out, torch.Tensor) else tuple(out)
        if torch.is_grad_enabled() and any(tensor.requires_grad for tensor in inputs + outputs):
            raise RuntimeError(
                f"{self.__name__} has no derivative; call it under torch.no_grad(), or from a "
                "torch.autograd.Function"
            )
        self._launch(*(tensor.detach() for tensor in inputs + outputs))
        # Or autograd would go on using what it saved of an overwritten tensor.
        torch.autograd.graph.increment_version(outputs)
        return outputs[0] if len(outputs) == 1 else outputs


def load_compiled(entry: Path) -> Kernel:
    """Loads what `tessera compile` wrote, given the path of its NAME.json."""
    return Kernel(tessera_ffi.Kernel(tessera_ffi.read_compiled(entry)))


def load(
    package: Path, name: str, target: str = tessera_ffi.TARGET, library: Path | None = None
) -> Kernel:
    """Loads a kernel from an unpacked package; tessera_ffi.py says what a `library` is."""
    return Kernel(tessera_ffi.load(package, name, target, library))
