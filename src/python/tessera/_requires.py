"""A user's precondition as a Python function: its text, its place, and what it is called with."""

import ast
import dataclasses
import functools
import inspect
import linecache
import os
import textwrap
from collections.abc import Callable, Iterable, Mapping, Sequence
from types import CodeType
from typing import Any

from tessera import _files
from tessera._errors import TesseraError
from tessera._json import Json

Function = Callable[..., Any]

_POSITIONAL = (inspect.Parameter.POSITIONAL_ONLY, inspect.Parameter.POSITIONAL_OR_KEYWORD)


class PreconditionError(TesseraError):
    """A precondition is badly written. `place` is empty if it has no file."""

    def __init__(self, text: str, place: Json) -> None:
        where = "{file}:{line}:{column}: ".format(**place) if place else ""
        super().__init__(f"{where}error: {text}")
        self.text, self.place = text, place


@dataclasses.dataclass(frozen=True)
class Source:
    """Of a function. The path is empty if it has no file."""

    text: str
    path: str = ""
    line: int = 0
    column: int = 0

    def error(self, message: str) -> PreconditionError:
        shown = self.path.removeprefix(os.path.join(os.getcwd(), ""))
        return PreconditionError(message, self.place(shown))

    def place(self, file: str) -> Json:
        """`file` is what to call its path."""
        return {"file": file, "line": self.line, "column": self.column} if self.path else {}


def _code(function: Any) -> CodeType | None:
    """Past decorators, `functools.partial` and an object's `__call__`."""
    function = inspect.unwrap(function)
    if isinstance(function, functools.partial):
        return _code(function.func)
    own = function if inspect.isroutine(function) else type(function).__call__
    return getattr(own, "__code__", None)


def _definitions(code: CodeType, text: str) -> Iterable[ast.Lambda | ast.FunctionDef]:
    """Those that begin on the code's first line and hold all of it, the innermost last."""
    spans = [span for span in code.co_positions() if None not in span and span[2:] != (0, 0)]
    for node in ast.walk(ast.parse(text)):
        if isinstance(node, ast.FunctionDef) and node.name == code.co_name:
            if (
                min([node.lineno, *(each.lineno for each in node.decorator_list)])
                == code.co_firstlineno
            ):
                yield node
        elif isinstance(node, ast.Lambda) and node.lineno == code.co_firstlineno:
            first, last = (node.lineno, node.col_offset), (node.end_lineno, node.end_col_offset)
            holds = all(first <= span[::2] and span[1::2] <= last for span in spans)
            if holds and code.co_name == "<lambda>":
                yield node


def source_of(function: Function) -> Source:
    """Without its source, a function's text is its name and its parameters."""
    code = _code(function)
    if code is None:
        return Source(getattr(function, "__name__", type(function).__name__))
    linecache.checkcache(code.co_filename)
    text = "".join(linecache.getlines(code.co_filename))
    try:
        *_, node = _definitions(code, text)
    except (ValueError, SyntaxError):
        parameters = ", ".join(code.co_varnames[: code.co_argcount])
        return Source(f"{code.co_name}({parameters})", code.co_filename, code.co_firstlineno, 1)
    own = ast.get_source_segment(text, node, padded=isinstance(node, ast.FunctionDef)) or ""
    return Source(textwrap.dedent(own), code.co_filename, node.lineno, node.col_offset + 1)


def attached_to(owner: Any) -> Function | None:
    """The `requires` of a function or a module, unless something else has that name."""
    requires = getattr(owner, "requires", None)
    code = _code(requires) if callable(requires) else None
    return requires if code and not _files.is_pythons(code.co_filename) else None


def with_parameters(requires: Function, count: int, params: Mapping[str, Any]) -> Function:
    """Gives it each of `params` that it names after its first `count` arguments."""
    named = {
        name: params[name]
        for position, (name, own) in enumerate(inspect.signature(requires).parameters.items())
        if name in params
        and (
            own.kind == own.KEYWORD_ONLY
            or (own.kind == own.POSITIONAL_OR_KEYWORD and position >= count)
        )
    }
    return functools.partial(requires, **named) if named else requires


def positions(requires: Function, names: Sequence[str]) -> list[int] | None:
    """Which of a computation's inputs, that have these names, it takes. None if it does not fit."""
    own = inspect.signature(requires).parameters.values()
    wanted = [each.name for each in own if each.kind in _POSITIONAL and each.default is each.empty]
    if wanted and all(name in names for name in wanted):
        return list(map(names.index, wanted))
    takes_any = any(each.kind == each.VAR_POSITIONAL for each in own)
    has_count = len(wanted) == len(names) or (takes_any and len(wanted) < len(names))
    is_in_order = all(name not in names or names.index(name) == i for i, name in enumerate(wanted))
    return list(range(len(names))) if has_count and is_in_order else None
