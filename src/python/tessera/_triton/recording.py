"""Runs a function's Python once, and makes an exported program of the launches that it makes.

An array that a launch gets is one of three things. It is what an earlier launch left, if the host
has not changed a byte of it. It is unwritten, if `empty` made it and the host has stored nothing.
Otherwise it is a new input, with its bytes as the example.

Costs: each array is copied when a launch first gets it and after each launch that writes it, and is
compared with that copy at each later launch. No array is freed before the recording is.
"""

import contextlib
import dataclasses
import functools
import sys
from collections.abc import Callable, Iterator, Sequence
from types import FrameType
from typing import Any
from unittest import mock

import numpy as np

from tessera._chip import Chip
from tessera._errors import UnsupportedError
from tessera._json import Json
from tessera._triton import arrays, driver, standing_in, tails
from tessera._triton.arrays import Buffer
from tessera._triton.parameters import Launch, Operand
from tessera._triton.program import Program

_UNWRITTEN = 0xA5  # each byte of what `empty` gives

# Runs a launch on its arrays, in place. Raises StoppedError if the launch does not end.
Simulate = Callable[[Launch], None]


class StoppedError(BaseException):
    """A launch has no results. Not an Exception, so that the user's code does not go on without."""


@dataclasses.dataclass
class _Held:
    """What a buffer held when a launch last had it."""

    value: int
    contents: Any  # None until the launch that wrote it has been simulated
    began_unwritten: bool
    trials: list[int] = dataclasses.field(default_factory=list)  # its value by other configurations


class Recording:
    """`needs_results` says that the function's results are wanted, and not only its launches."""

    def __init__(
        self, chip: Chip, program: Program, simulate: Simulate, *, needs_results: bool
    ) -> None:
        self._chip = chip
        self._program = program
        self._simulate = simulate
        self._needs_results = needs_results
        self._examples: list[Any] = []
        self._held: dict[Buffer, _Held] = {}
        self._replaced: list[_Held] = []  # by the host, which may have read them
        self._empty: set[Buffer] = set()
        self._trials: list[tuple[Launch, list[int | None]]] = []
        self._put_off: Launch | None = None
        self._outermost: FrameType | None = None
        self.launch_count = 0
        self.is_complete = False
        self.results: Any = None

    def _allocated(self, array: Any) -> None:
        if isinstance(array, np.ndarray) and array.dtype.hasobject:
            return
        buffer, _ = arrays.locate(array)
        if buffer.size:
            buffer.memory().fill(_UNWRITTEN)
            self._empty.add(dataclasses.replace(buffer, owner=None))

    @contextlib.contextmanager
    def _noting_empty_arrays(self) -> Iterator[None]:
        def noted(allocate: Callable[..., Any]) -> Callable[..., Any]:
            @functools.wraps(allocate)
            def patched(*args: Any, **kwargs: Any) -> Any:
                array = allocate(*args, **kwargs)
                if not driver.is_framework(sys._getframe(1).f_code.co_filename):
                    self._allocated(array)
                return array

            return patched

        with mock.patch.multiple(np, empty=noted(np.empty), empty_like=noted(np.empty_like)):
            yield

    def _value(self, operand: Operand) -> int | None:
        """None if the array is unwritten."""
        buffer = operand.buffer
        memory = buffer.memory()
        if (held := self._held.get(buffer)) and np.array_equal(held.contents, memory):
            return held.value
        if held:
            self._replaced.append(self._held.pop(buffer))
        if buffer in self._empty and memory.min() == memory.max() == _UNWRITTEN:
            return None
        self._examples.append(memory.copy())
        value = self._program.add_input(operand)
        self._held[buffer] = _Held(value, self._examples[-1], began_unwritten=False)
        return value

    def _as_first_seen(self, launch: Launch) -> Launch:
        """An array keeps the type and the shape that its value has."""
        known = {buffer: buffer for buffer in self._held}
        operands = [
            dataclasses.replace(o, buffer=known.get(o.buffer, o.buffer)) for o in launch.operands
        ]
        return dataclasses.replace(launch, operands=operands)

    def _add_trials(self, chosen: Launch) -> dict[Buffer, list[int]]:
        """Adds the configurations that were not chosen, each on copies of what it writes."""
        results: dict[Buffer, list[int]] = {}
        for trial, values in self._trials:
            if (trial.ptx, trial.description) == (chosen.ptx, chosen.description):
                continue
            own = [
                self._program.add_copy(value)
                if value is not None and operand.may_be_written
                else value
                for operand, value in zip(trial.operands, values, strict=True)
            ]
            for operand, value in zip(
                trial.operands, self._program.add_launch(trial, own), strict=True
            ):
                results.setdefault(operand.buffer, []).extend([] if value is None else [value])
        self._trials.clear()
        return results

    def _finish(self, launch: Launch) -> None:
        self._put_off = None
        try:
            self._simulate(launch)
        except StoppedError:
            if not self._needs_results:  # `run` meets the same end by itself
                reason = (
                    "the host's Python was not followed past this launch, whose simulation stopped"
                )
                self._program.add_refusal(launch.name, launch.place, reason)
            raise
        for operand in launch.operands:
            if (held := self._held[operand.buffer]).contents is None:
                held.contents = operand.buffer.memory().copy()

    def _launched(self, launch: Launch) -> None:
        if self._put_off:
            self._finish(self._put_off)
        if launch.is_trial and self._needs_results:
            return
        self.launch_count += 1
        launch = self._as_first_seen(launch)
        values = list(map(self._value, launch.operands))
        if launch.is_trial:
            self._trials.append((launch, values))
            return
        trials = self._add_trials(launch)
        results = self._program.add_launch(launch, values)
        for operand, result in zip(launch.operands, results, strict=True):
            if result is not None:
                before = self._held.get(operand.buffer)
                began_unwritten = not before or before.began_unwritten
                self._held[operand.buffer] = _Held(
                    result, None, began_unwritten, trials.get(operand.buffer, [])
                )
        if not self._needs_results and self._outermost and tails.is_last(self._outermost):
            self._put_off = launch
        else:
            self._finish(launch)

    def _choose_outputs(self) -> None:
        """What the function returns, and then all else that a kernel wrote, but for scratch.

        An array from `empty` is scratch unless it is returned whole, and may stay unwritten.
        """
        returned = []
        for array in filter(arrays.is_array, arrays.leaves(self.results)):
            buffer, _ = arrays.locate(array)
            if buffer in self._held and arrays.elements(array).nbytes == buffer.size:
                returned.append(self._held[buffer])
        others = [
            each for each in (*self._held.values(), *self._replaced) if not each.began_unwritten
        ]
        values = [each.value for each in (*returned, *others)]
        values += [trial for each in (*returned, *others) for trial in each.trials]
        self._program.outputs = [v for v in dict.fromkeys(values) if v not in self._program.inputs]

    def record(self, function: Callable[..., Any], arguments: Sequence[Any]) -> None:
        """Afterwards `is_complete` says whether the function returned."""
        self._outermost = sys._getframe()
        for array in filter(
            arrays.is_array, arrays.leaves(arguments)
        ):  # the first inputs, in order
            if (buffer := arrays.locate(array)[0]).size:
                self._value(Operand("", buffer, may_be_written=False))
        with (
            contextlib.suppress(StoppedError),
            standing_in.launching_with(self._chip, self._launched, self._allocated),
            self._noting_empty_arrays(),
        ):
            self.results = function(*arguments)
            self.is_complete = True
        self._choose_outputs()

    def kernels(self) -> list[Json]:
        return self._program.kernels()

    def _as_constants(self, results: Any) -> Program:
        program = Program(self._chip, None, [])
        for leaf in arrays.leaves(results):
            array = leaf if arrays.is_array(leaf) else np.asarray(leaf)
            if arrays.dtype_of(array) == "object":
                raise UnsupportedError(
                    f"the function returns {type(leaf).__name__}, which is no array"
                )
            data = arrays.elements(array).tobytes()
            program.outputs.append(program.add_constant(arrays.dtype_of(array), array.shape, data))
        return program

    def save(self, path: str, params: Json) -> None:
        """A function that returns nothing has the arrays that its kernels wrote as its results."""
        has_results = self._needs_results and self.results is not None
        results = self._as_constants(self.results) if has_results else None
        self._program.save(path, self._examples, {"recorded": True, "params": params}, results)
