"""Patches Triton and torch, now or when they are imported, and hands each launch to a listener."""

import contextlib
import dataclasses
import importlib.abc
import importlib.util
import os
import sys
import tempfile
from collections.abc import Callable, Iterator
from typing import Any
from unittest import mock

from tessera._chip import Chip
from tessera._triton import driver, torch_cuda
from tessera._triton.parameters import Launch

_UNWANTED_VARIABLES = ("TRITON_INTERPRET", "TRITON_DISABLE_LINE_INFO")


@dataclasses.dataclass(frozen=True)
class _Listener:
    launched: Callable[[Launch], None]
    allocated: Callable[[Any], None]


_listeners: list[_Listener] = []  # they nest, and the innermost counts


class _Watcher(importlib.abc.MetaPathFinder):
    """Calls `loaded` with a module as soon as that has run."""

    def __init__(self, name: str, loaded: Callable[[Any], object]) -> None:
        self._name = name
        self._loaded = loaded

    def find_spec(self, fullname: str, *_: Any, **__: Any) -> Any:
        if fullname != self._name:
            return None
        with mock.patch.object(self, "_name", ""):
            spec: Any = importlib.util.find_spec(fullname)
        if spec and spec.origin:
            execute = spec.loader.exec_module

            def execute_and_tell(module: Any) -> None:
                execute(module)
                self._loaded(module)

            spec.loader.exec_module = execute_and_tell
        return spec


@contextlib.contextmanager
def _when_imported(name: str, patches: Callable[[Any], Any]) -> Iterator[None]:
    with contextlib.ExitStack() as stack:
        if module := sys.modules.get(name):
            stack.enter_context(patches(module))
        else:
            watcher = _Watcher(name, lambda loaded: stack.enter_context(patches(loaded)))
            sys.meta_path.insert(0, watcher)
            stack.callback(sys.meta_path.remove, watcher)
        yield


@contextlib.contextmanager
def _own_cache() -> Iterator[None]:
    """Triton's cache ignores where a source is, so a shared one would name another copy's file."""
    with tempfile.TemporaryDirectory(prefix="tessera.") as folder:
        changes = {"TRITON_CACHE_DIR": folder, **dict.fromkeys(_UNWANTED_VARIABLES, "0")}
        before = {name: os.environ[name] for name in changes if name in os.environ}
        os.environ.update(changes)
        try:
            yield
        finally:
            for name in changes:
                os.environ.pop(name, None)
            os.environ.update(before)


@contextlib.contextmanager
def _patched(chip: Chip) -> Iterator[None]:
    def launched(launch: Launch) -> None:
        _listeners[-1].launched(launch)

    def allocated(tensor: Any) -> None:
        _listeners[-1].allocated(tensor)

    with (
        _own_cache(),
        _when_imported("triton", lambda triton: driver.installed(triton, chip, launched)),
        _when_imported("torch", lambda torch: torch_cuda.installed(torch, chip, allocated)),
    ):
        yield


@contextlib.contextmanager
def launching_with(
    chip: Chip,
    launched: Callable[[Launch], None],
    allocated: Callable[[Any], None] = lambda _: None,
) -> Iterator[None]:
    """Inside, `launched` takes the GPU's place. `allocated` hears of each `torch.empty`."""
    with contextlib.nullcontext() if _listeners else _patched(chip):
        _listeners.append(_Listener(launched, allocated))
        try:
            yield
        finally:
            _listeners.pop()
