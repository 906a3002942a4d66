"""Finds out whether a function was built on the answers of another chip than its target.

`tessera.verify` gets a function that is already built, and a choice that was made by the chip
leaves no mark in it. So every question about a device is noted with its stack, from
`import tessera` on, and matched with the code that JAX runs as it traces the function.

A wrong answer becomes a doubt in one of two ways. If a frame on its stack defines or picks some of
that code, the question has a trail: the calls from that frame down to the question. The same trail
with the right answer, later, means that the function was built again, and lifts or weakens the
doubt. A question with no trail is doubted, and never surely, if it was asked while a module that
the code imports was loading, or by nearby code since the last function was judged.
"""

import dataclasses
import inspect
import itertools
import os
import pathlib
import re
import sys
import traceback
from collections.abc import Iterator, Sequence
from types import CodeType, FrameType, ModuleType
from typing import Any

from tessera import _files
from tessera._chip import Chip

_ASKING = re.compile(
    rb"\b(device_kind|(?<!sys)\.platform|default_backend|get_tpu_info|is_tpu_device|num_cores)\b"
)


@dataclasses.dataclass(frozen=True)
class Doubt:
    """A question that did not get the target's answer, and may have shaped the function."""

    file: str
    line: int
    text: str
    is_sure: bool  # the code that makes the function asked it, and has not asked again


@dataclasses.dataclass(frozen=True)
class _Frame:
    code: CodeType
    line: int
    offset: int  # in its bytecode
    names: dict[str, Any]  # its globals


@dataclasses.dataclass(frozen=True)
class _Question:
    stack: tuple[_Frame, ...]  # the innermost first
    subject: str
    answer: str
    time: int


_clock = itertools.count(1)
_asked: dict[Any, _Question] = {}  # the latest of each stack and answer
_last_judged = [0]  # the time; what was asked since is new
_unwatched: set[str] = set()  # the files that may have asked before anything was noted


def suspect_loaded_modules() -> None:
    _unwatched.update(_files.loaded_modules())


def now() -> int:
    """A time that is later than every question so far."""
    return next(_clock)


def _stack(innermost: FrameType) -> tuple[_Frame, ...]:
    frames = traceback.walk_stack(innermost)
    return tuple(_Frame(f.f_code, line, f.f_lasti, f.f_globals) for f, line in frames)


def note(asker: FrameType, subject: str, answer: str) -> None:
    """Records that a frame was given `answer` for "platform" or "device_kind"."""
    if asker.f_code.co_filename.startswith(_files.OURS):
        return
    stack = _stack(asker)
    key = (subject, answer, *((id(frame.code), frame.line) for frame in stack))
    _asked[key] = _Question(stack, subject, answer, now())


def _nested(code: CodeType) -> Iterator[CodeType]:
    yield code
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _nested(constant)


def _named(frame: _Frame) -> Iterator[Any]:
    """The code of the global functions that a frame mentions, also as `module.function`."""
    names = {name for code in _nested(frame.code) for name in code.co_names}
    values = [frame.names.get(name) for name in names]
    modules = [vars(value) for value in values if isinstance(value, ModuleType)]
    for value in values + [module.get(name) for module in modules for name in names]:
        if inspect.isfunction(value):
            yield value.__code__


def _text(path: str) -> bytes:
    return pathlib.Path(path).read_bytes() if os.path.isfile(path) else b""


class _Program:
    """The code that a trace ran, apart from the callers of the export, JAX and Python."""

    def __init__(self, traced: Sequence[CodeType]) -> None:
        stack = _stack(sys._getframe())
        callers = [frame.code for frame in stack]
        self._callers = {id(frame.code): frame.offset for frame in stack}
        self._callers_files = {c.co_filename for c in callers if _files.is_users(c.co_filename)}
        own = [c for c in traced if id(c) not in self._callers and _files.is_kernels(c.co_filename)]
        self._code = set(map(id, own))
        self.files = {code.co_filename for code in own}

    def comes_later(self, question: _Question) -> bool:
        """Whether a caller asks this only after the export, so that an earlier call of it did."""
        asker = question.stack[0]
        return asker.offset > self._callers.get(id(asker.code), asker.offset)

    def is_made_by(self, frame: _Frame) -> bool:
        """Whether a frame defines or picks some of this code."""
        code = frame.code
        if code.co_name == "<module>":
            return code.co_filename in self.files - self._callers_files
        if any(id(inner) in self._code for inner in _nested(code)):
            return True
        return id(code) not in self._callers and not self._code.isdisjoint(map(id, _named(frame)))

    def may_import_from(self, frame: _Frame) -> bool:
        """Whether a frame is the top level of one of these files, or of a module they mention."""
        path = frame.code.co_filename
        if frame.code.co_name != "<module>" or not _files.is_users(path):
            return False
        module = re.escape(os.fsencode(frame.names.get("__name__", "").rpartition(".")[2]))
        pattern = re.compile(rb"^\s*(from|import) .*\b" + module + rb"\b", re.MULTILINE)
        if path in self.files:
            return id(frame.code) not in self._callers or frame.names.get("__name__") != "__main__"
        return any(pattern.search(_text(file)) for file in self.files)

    def is_near(self, question: _Question) -> bool:
        """Whether the user's own code asked, or anything did for these files."""
        paths = [frame.code.co_filename for frame in question.stack]
        return _files.is_users(paths[0]) or not self.files.isdisjoint(paths)

    def trail(self, question: _Question) -> tuple[tuple[str, int], ...]:
        """The calls from the innermost frame that makes this program to the question, if any."""
        for depth, frame in enumerate(question.stack):
            if _files.is_kernels(frame.code.co_filename) and self.is_made_by(frame):
                calls = question.stack[: depth + 1]
                return tuple((each.code.co_filename, each.line) for each in calls)
        return ()


def _doubt(question: _Question, right: str, *, is_sure: bool) -> Doubt:
    asker = question.stack[0]
    text = f"this was told that the {question.subject} is {question.answer!r}, not {right!r}"
    return Doubt(asker.code.co_filename, asker.line, text, is_sure)


def _judge(program: _Program, right: dict[str, str], start: int) -> Iterator[Doubt]:
    previous = _last_judged[0]
    questions = sorted(_asked.values(), key=lambda question: question.time)
    if all(question.answer == right[question.subject] for question in questions):
        return
    trails = [(question, program.trail(question)) for question in questions]
    corrected = {trail: q.time for q, trail in trails if q.answer == right[q.subject]}
    for question, trail in trails:
        if question.answer == right[question.subject] or program.comes_later(question):
            continue
        is_new = question.time > previous
        if trail:
            again = corrected.get(trail, 0)
            # No doubt is left if the trail was put right during this export, or if the wrong
            # answer is from before the last judgement and was put right since it was given.
            if again < start and (is_new or again < question.time):
                is_lasting = question.stack[len(trail) - 1].code.co_name == "<module>"
                is_sure = (is_new and again <= previous) or (is_lasting and again < question.time)
                yield _doubt(question, right[question.subject], is_sure=is_sure)
        elif any(map(program.may_import_from, question.stack)) or (
            is_new and program.is_near(question)
        ):
            yield _doubt(question, right[question.subject], is_sure=False)


def _suspect_unwatched(program: _Program) -> Iterator[Doubt]:
    """For files that ran before the watch began, all that can be done is to search their text."""
    heard = {frame.code.co_filename for question in _asked.values() for frame in question.stack[:1]}
    for path in sorted(program.files & _unwatched - heard):
        text = _text(path)
        if found := _ASKING.search(text):
            line = text.count(b"\n", 0, found.start()) + 1
            reason = "this may have asked for the chip before tessera was imported"
            yield Doubt(path, line, reason, is_sure=False)


def doubts(traced: Sequence[CodeType], chip: Chip, start: int) -> list[Doubt]:
    """Judges the function whose trace began at the time `start`, and ran the code `traced`."""
    program = _Program(traced)
    right = {"platform": chip.platform, "device_kind": chip.device_kind}
    found = [*_judge(program, right, start), *_suspect_unwatched(program)]
    _last_judged[0] = now()
    return list(dict.fromkeys(found))
