"""Reads from Python source what a jaxpr does not keep: the names of local variables.

Every answer is a label for reports, so where the source is missing or unclear there is just none.
A file is parsed at the first question about it.
"""

import ast
import dataclasses
import functools
import linecache
import re
from collections.abc import Iterator, Sequence
from types import CodeType
from typing import Any

Function = ast.FunctionDef | ast.Lambda
_Scope = Function | ast.Module
_MAX_HOPS = 8  # from a variable to what it was assigned


@functools.lru_cache(maxsize=16)
def _parse(text: str) -> ast.Module:
    try:
        return ast.parse(text)
    except (SyntaxError, ValueError):
        return ast.Module([], [])


def _first_line(node: Any) -> int:
    is_decorated = isinstance(node, ast.FunctionDef | ast.ClassDef) and node.decorator_list
    return int((node.decorator_list[0] if is_decorated else node).lineno)


def _paths_to(line: int, path: tuple[ast.AST, ...]) -> Iterator[tuple[ast.AST, ...]]:
    """From the module down to each node that holds `line`."""
    for node in ast.iter_child_nodes(path[-1]):
        if not isinstance(node, ast.expr | ast.stmt) or (
            _first_line(node) <= line <= (node.end_lineno or 0)
        ):
            yield (*path, node)
            yield from _paths_to(line, (*path, node))


def _paths_in(file: str, line: int) -> Iterator[tuple[ast.AST, ...]]:
    return _paths_to(line, (_parse("".join(linecache.getlines(file))),))


def _own_nodes(node: ast.AST) -> Iterator[ast.AST]:
    """Those below `node`, without the insides of the functions and classes that it defines."""
    for child in ast.iter_child_nodes(node):
        yield child
        if not isinstance(child, Function | ast.ClassDef):
            yield from _own_nodes(child)


def _pairs(target: ast.expr, value: ast.expr) -> Iterator[tuple[ast.expr, ast.expr]]:
    """Takes `a, b = x, y` apart."""
    match target, value:
        case ast.Tuple(elts=targets), ast.Tuple(elts=values) if len(targets) == len(values):
            for pair in zip(targets, values, strict=True):
                yield from _pairs(*pair)
        case _:
            yield target, value


@functools.lru_cache(maxsize=256)
def _assignments(scope: _Scope) -> list[tuple[ast.expr, Any]]:
    """Each target with its value. A `def` assigns the function to its name."""
    found: list[tuple[ast.expr, Any]] = []
    for node in _own_nodes(scope):
        match node:
            case (
                ast.Assign(targets=[target, *_], value=value)
                | ast.AnnAssign(target=target, value=ast.expr() as value)
            ):
                found += _pairs(target, value)
            case ast.FunctionDef(name=name):
                found.append((ast.Name(name), node))
    return found


def positional(function: Function) -> list[str]:
    """The parameters that a caller may pass by position, less a method's first."""
    names = [each.arg for each in (*function.args.posonlyargs, *function.args.args)]
    return names[1:] if names[:1] in (["self"], ["cls"]) else names


def required(function: Function) -> list[str]:
    names = positional(function)
    return names[: len(names) - len(function.args.defaults)]


def definition(code: CodeType) -> Function | None:
    found = [
        node
        for *_, node in _paths_in(code.co_filename, code.co_firstlineno)
        if isinstance(node, Function)
        and _first_line(node) == code.co_firstlineno
        and (node.name if isinstance(node, ast.FunctionDef) else "<lambda>") == code.co_name
        and tuple(each.arg for each in (*node.args.posonlyargs, *node.args.args))
        == code.co_varnames[: code.co_argcount]
    ]
    return found[0] if found else None


@dataclasses.dataclass(frozen=True)
class Expression:
    """An expression, with the module and the functions around it, the innermost last."""

    node: Any
    scopes: tuple[_Scope, ...]

    def part(self, node: ast.AST) -> "Expression":
        return Expression(node, self.scopes)

    def parameter_of(self) -> Function | None:
        """The function whose parameter this is, or is an item or a field of."""
        name = re.split(r"\W", ast.unparse(self.node))[0]
        for scope in reversed(self.scopes):
            if isinstance(scope, Function) and any(
                isinstance(each, ast.arg) and each.arg == name for each in ast.walk(scope.args)
            ):
                return scope
        return None

    def assigned(self) -> "Expression | None":
        """A variable's value, if it is assigned once."""
        if not isinstance(self.node, ast.Name):
            return None
        for depth in range(len(self.scopes), 0, -1):
            scope = self.scopes[depth - 1]
            if scope is self.parameter_of():
                break
            values = [v for t, v in _assignments(scope) if ast.unparse(t) == self.node.id]
            if values:
                return Expression(values[0], self.scopes[:depth]) if len(values) == 1 else None
        return None

    def returned(self) -> "Expression | None":
        """What a call gives, if the function is in this file and has one `return`."""
        callee = self.part(self.node.func).assigned() if isinstance(self.node, ast.Call) else None
        if not callee or not isinstance(callee.node, Function):
            return None
        values = (
            [callee.node.body]
            if isinstance(callee.node, ast.Lambda)
            else [each.value for each in _own_nodes(callee.node) if isinstance(each, ast.Return)]
        )
        return Expression(values[0], (*callee.scopes, callee.node)) if len(values) == 1 else None

    def callee(self) -> str:
        """The last part of the name that is called, or nothing."""
        match self.node:
            case ast.Call(func=ast.Name(id=name) | ast.Attribute(attr=name)):
                return name
        return ""

    def call_of(self, pattern: str) -> "Expression | None":
        """The call that made this, past variables, helpers and `.start()`, if it fits `pattern`."""
        found: Expression | None = self
        for _ in range(_MAX_HOPS):
            if not found or re.fullmatch(pattern, found.callee()):
                return found
            if found.callee() == "start" and isinstance(found.node.func, ast.Attribute):
                found = found.part(found.node.func.value)
            else:
                found = found.assigned() or found.returned()
        return None

    def argument(self, position: int, keyword: str) -> "Expression | None":
        leading = self.node.args[: position + 1]
        if len(leading) > position and not any(isinstance(each, ast.Starred) for each in leading):
            return self.part(leading[position])
        named = (each.value for each in self.node.keywords if each.arg == keyword)
        return next(map(self.part, named), None)

    def reference(self) -> "Expression | None":
        """The whole reference that this is a view of, if a variable or a path from one names it."""
        found = self
        for _ in range(_MAX_HOPS):
            value = found.assigned() or found
            match value.node:
                case (
                    ast.Subscript(value=ast.Attribute(value=whole, attr="at"))
                    | ast.Call(func=ast.Attribute(value=whole, attr="reshape" | "bitcast"))
                ):
                    found = value.part(whole)
                case _:
                    path = r"\w+(\.\w+|\[(\d+|'\w+')\])*"
                    return found if re.fullmatch(path, ast.unparse(found.node)) else None
        return None

    def index_maps(self, hops: int = 3) -> Iterator[Function]:
        """The index maps of the block specs in this expression, or behind its variables."""
        for part in map(self.part, ast.walk(self.node)):
            if part.callee() == "BlockSpec" and (given := part.argument(1, "index_map")):
                if isinstance(function := (given.assigned() or given).node, Function):
                    yield function
            elif hops and (value := part.assigned()):
                yield from value.index_maps(hops - 1)


def at(frame: Any) -> Expression | None:
    """The call or the subscript that one of JAX's frames was running."""
    for *around, node in _paths_in(frame.file_name, frame.end_line) if frame else ():
        if isinstance(node, ast.Call | ast.Subscript) and (
            node.end_lineno,
            node.end_col_offset,
        ) == (frame.end_line, frame.end_column):
            return Expression(node, tuple(each for each in around if isinstance(each, _Scope)))
    return None


def variable_for(value: Expression | None) -> str:
    """The variable that an expression is assigned to, or nothing."""
    for target, node in _assignments(value.scopes[-1]) if value else ():
        if value and node is value.node and isinstance(target, ast.Name):
            return target.id
    return ""


def _items(value: ast.expr, names: Sequence[str]) -> list[str]:
    """The items among `names` of a sequence, or of a constant slice of one."""
    part = slice(None)
    if isinstance(value, ast.Subscript) and isinstance(value.slice, ast.Slice):
        bounds = (value.slice.lower, value.slice.upper, value.slice.step)
        try:
            part = slice(*(each and ast.literal_eval(each) for each in bounds))
        except ValueError:
            return []
        value = value.value
    whole = ast.unparse(value)
    found = (re.match(re.escape(whole) + r"\[(\d+)\]", name) for name in names)
    indices = sorted({int(match[1]) for match in found if match})
    # An item that holds no reference leaves a gap, after which the length is in doubt.
    return [f"{whole}[{i}]" for i in indices][part] if indices == list(range(len(indices))) else []


def _unpacking(target: ast.expr, value: ast.expr, names: Sequence[str]) -> dict[str, str]:
    """From each path that an assignment takes to the one that it gives."""
    is_slice = isinstance(value, ast.Subscript) and isinstance(value.slice, ast.Slice)
    if isinstance(target, ast.Name) and not is_slice:
        return {ast.unparse(value): target.id} if isinstance(value, ast.Subscript) else {}
    items = _items(value, names)
    targets = target.elts if isinstance(target, ast.Tuple | ast.List) else [ast.Starred(target)]
    given = []
    for each in targets:
        count = len(items) - len(targets) + 1
        is_rest = isinstance(each, ast.Starred)
        name = ast.unparse(each).removeprefix("*")
        given += [f"{name}[{i}]" for i in range(count)] if is_rest else [name]
    return dict(zip(items, given, strict=True)) if len(items) == len(given) else {}


def _binds(target: ast.expr) -> bool:
    """Whether it is made of variables, unlike the `x_ref[0]` of a store."""
    return not any(isinstance(each, ast.Subscript | ast.Attribute) for each in ast.walk(target))


def unpacked(function: Function, names: Sequence[str]) -> list[str]:
    """Follows names such as `refs[0]` through `x_ref, *rest = refs` and `o_ref = rest[1]`."""
    paths = [[name] for name in names]  # that lead to each reference now, the newest last
    for target, value in _assignments(function):
        is_path = isinstance(value, ast.Name | ast.Subscript | ast.Attribute)
        every = [path for known in paths for path in known]
        renamed = _unpacking(target, value, every) if is_path else {}
        assigned = set(re.findall(r"\w+", ast.unparse(target))) if _binds(target) else set()
        for known in paths:
            given = [
                new + path.removeprefix(old)
                for old, new in renamed.items()
                for path in known
                if re.match(re.escape(old) + r"($|[.\[])", path)
            ]
            known[:] = [p for p in known if re.split(r"\W", p)[0] not in assigned] + given[:1]
    return [
        next((path for path in reversed(known) if re.match(r"(?!_\b)\w", path)), name)
        for name, known in zip(names, paths, strict=True)
    ]
