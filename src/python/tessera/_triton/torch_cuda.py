"""Has torch pass for one with a GPU. Every tensor stays on the CPU, and says otherwise."""

import contextlib
import sys
import types
from collections.abc import Callable, Iterator
from typing import Any
from unittest import mock

from tessera._chip import Chip
from tessera._triton import driver

_ALLOCATORS = ("empty", "empty_like", "empty_strided", "new_empty")


def _answers(chip: Chip) -> dict[str, Any]:
    """The functions of `torch.cuda` that host code calls."""
    major, minor = chip.capability
    properties = types.SimpleNamespace(
        name=chip.device_kind,
        major=major,
        minor=minor,
        multi_processor_count=chip.cores,
        total_memory=chip.memory_bytes,
        shared_memory_per_block_optin=chip.shared_bytes,
        warp_size=32,
    )
    values = {
        "current_device": 0,
        "device": contextlib.nullcontext(),
        "device_count": 1,
        "empty_cache": None,
        "get_device_capability": chip.capability,
        "get_device_name": chip.device_kind,
        "get_device_properties": properties,
        "is_available": True,
        "is_bf16_supported": True,
        "set_device": None,
        "synchronize": None,
    }

    def answering(value: Any, real: Any) -> Callable[..., Any]:
        def ask(*args: Any, **kwargs: Any) -> Any:
            is_torch = sys._getframe(1).f_globals.get("__name__", "").partition(".")[0] == "torch"
            return real(*args, **kwargs) if is_torch else value

        return ask

    cuda = sys.modules["torch"].cuda
    return {name: answering(value, getattr(cuda, name)) for name, value in values.items()}


@contextlib.contextmanager
def installed(torch: Any, chip: Chip, allocated: Callable[[Any], None]) -> Iterator[None]:
    """`allocated` is told of each tensor that the user's code asks for with no values."""
    gpu = torch.device("cuda", 0)
    properties = {torch.Tensor.device.__get__: gpu, torch.Tensor.is_cuda.__get__: True}

    def on_cpu(value: Any) -> Any:
        is_gpu = isinstance(value, str | torch.device) and str(value).partition(":")[0] == "cuda"
        return "cpu" if is_gpu else value

    class Mode(torch.overrides.TorchFunctionMode):  # type: ignore[misc]
        def __torch_function__(
            self, function: Any, _types: Any, args: Any = (), kwargs: Any = None
        ) -> Any:
            is_users = not driver.is_framework(sys._getframe(1).f_code.co_filename)
            name, kwargs = getattr(function, "__name__", ""), dict(kwargs or {})
            if is_users and name == "__get__" and function in properties:
                return properties[function]
            if function is torch.Tensor.cuda:
                return args[0]
            if function in (torch.Tensor.to, torch._C._nn._parse_to):
                args = tuple(map(on_cpu, args))
            if function is not torch.device and "device" in kwargs:
                kwargs["device"] = (
                    "cpu" if isinstance(kwargs["device"], int) else on_cpu(kwargs["device"])
                )
            result = function(*args, **kwargs)
            if is_users and name in _ALLOCATORS:
                allocated(result)
            return result

    run_backward = torch.autograd._engine_run_backward

    def backward(*args: Any, **kwargs: Any) -> Any:
        with Mode():  # which is off while it handles the call of `backward`
            return run_backward(*args, **kwargs)

    with (
        Mode(),
        mock.patch.multiple(torch.cuda, **_answers(chip)),
        mock.patch.object(torch.autograd, "_engine_run_backward", backward),
    ):
        yield
