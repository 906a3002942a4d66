"""Keeps the user's names for a Mosaic GPU kernel's arrays and shared memory, which lowering loses.

They are overheard as the kernel is traced and lowered, and travel in an attribute of its module.
Every answer is a label for reports, so where JAX's locals are not as expected there is just none.
"""

import contextlib
import dataclasses
import functools
import inspect
import json
import math
import re
import sys
from collections.abc import Callable, Iterator
from typing import Any

import jax

from tessera._jax import equations, private, references
from tessera._jax.mlir import ir

_ATTRIBUTE = "tessera.names"
_PLACEHOLDERS = ("anonymous", "_lambda_", "wrapped", "pipeline_fn")  # for the name of a kernel


@dataclasses.dataclass
class Names:
    """Of one kernel. A name that is not known is empty."""

    kernel: str = ""
    defined_at: equations.Place | None = None
    buffers: list[str] = dataclasses.field(default_factory=list)  # the operands, then the results
    shared: list[tuple[str, int, int]] = dataclasses.field(default_factory=list)  # offset, bytes


def of_module(module: bytes) -> Names:
    """Bytecode holds a string as it is, and this JAX may not be able to parse its own."""
    found = re.search(re.escape(_ATTRIBUTE).encode() + rb"=(\{[^\0]*\})\0", module)
    if not found:
        return Names()
    fields = json.loads(found[1])
    return Names(**{**fields, "shared": list(map(tuple, fields["shared"]))})


def _is_reference(node: Any) -> bool:
    return hasattr(node, "at") or isinstance(node, private.GPU_UNION.get())


def _leaves(name: str, tree: Any) -> Iterator[tuple[str, Any]]:
    for path, leaf in jax.tree.leaves_with_path(tree, is_leaf=_is_reference):
        yield name + jax.tree_util.keystr(path), leaf


def _arguments(function: Any, *args: Any) -> dict[str, Any]:
    try:
        return dict(inspect.signature(function).bind_partial(*args).arguments)
    except (TypeError, ValueError):
        return {}


def _held_by(function: Any) -> dict[int, str]:
    """The name of each object that a function was given by `partial` or closes over, by its id."""
    variables: dict[str, Any] = {}
    if isinstance(function, functools.partial):
        variables = _arguments(function.func, *function.args) | function.keywords
        function = function.func
    if inspect.isfunction(function) and not private.is_internal_file(function.__code__.co_filename):
        for name, cell in zip(
            function.__code__.co_freevars, function.__closure__ or (), strict=True
        ):
            with contextlib.suppress(ValueError):  # it has no value yet
                variables.setdefault(name, cell.cell_contents)
    held: dict[int, str] = {}
    for variable, value in variables.items():
        with contextlib.suppress(TypeError, ValueError):  # a dict whose keys cannot be sorted
            for name, leaf in _leaves(variable, value):
                is_view = type(leaf).__name__ == "TransformedRef"
                held.setdefault(id(leaf.ref if is_view else leaf), name)
    return held


def _scope_key(jaxpr: Any, operands: int) -> Any:
    return jaxpr.debug_info.func_src_info, operands


def _callers_variables(function: str) -> dict[str, Any]:
    """Of the innermost running function of this name, if it is only a few calls away."""
    frame = sys._getframe(1)
    for _ in range(5):
        if frame.f_code.co_name == function or not frame.f_back:
            break
        frame = frame.f_back
    return dict(frame.f_locals) if frame.f_code.co_name == function else {}


def _parameter_names(scope: Any) -> list[str]:
    """An item of a parameter, or a pipeline's buffer, is better known by what its uses call it."""
    recorded = list(scope.debug_info.arg_names or [""] * len(scope.invars))
    if equations.users_definition(scope) and not any("[" in name for name in recorded):
        return recorded
    plain = (re.sub(r"^(\w+\['(\w+)'\])", r"\2", name).removeprefix("flat_") for name in recorded)
    return [
        own
        if own.isidentifier() and equations.users_definition(scope)
        else used.removesuffix(".T") or own
        for own, used in zip(plain, references.as_used(scope), strict=False)
    ]


def _scopes(jaxpr: Any, roots: dict[Any, Any]) -> Iterator[tuple[Any, list[Any]]]:
    """Each scope inside a jaxpr, with what each of its operands is among the values of `roots`."""
    for equation in jaxpr.eqns:
        own = [
            roots.get(each) if equations.is_reference(each) else None for each in equation.invars
        ]
        if not any(each is not None for each in own):
            continue
        if equation.primitive is private.RUN_SCOPED.get():
            yield equation.params["jaxpr"], own
        for inner in equations.functions_in(equation):
            pairs = references.passed(equation, inner).items()
            yield from _scopes(
                inner, {each: roots[outer] for each, outer in pairs if outer in roots}
            )


class _Listener:
    """Each method stands in for the function of JAX's that it is given."""

    def __init__(self) -> None:
        self._operands: dict[Any, list[str]] = {}  # of each scope that was traced
        self._pallas: tuple[list[str], int] | None = (
            None  # the next kernel's references, and inputs
        )
        self._function: Any = None  # the outermost jaxpr of that kernel that is the user's
        self._parameters: dict[Any, list[str]] = {}  # of each scope; lowering may have lost them
        self._names = Names()  # of the kernel that is being lowered
        self._places: dict[int, tuple[int, int]] = {}  # of its references in shared memory, by id

    def bind_scope(self, real: Any, *operands: Any, **params: Any) -> Any:
        """`plgpu.kernel` hands its body the arrays through the function of a scope."""
        if function := _callers_variables("run_scoped").get("f"):
            held = _held_by(function)
            key = _scope_key(params["jaxpr"], len(operands))
            self._operands[key] = [held.get(id(operand), "") for operand in operands]
            scope = params["jaxpr"]
            self._parameters[_scope_key(scope, len(scope.invars))] = _parameter_names(scope)
        return real(*operands, **params)

    def lower_pallas(self, real: Any, *args: Any, **kwargs: Any) -> Any:
        given = inspect.signature(real).bind(*args, **kwargs).arguments
        jaxpr = given["jaxpr"]
        names = [""] * len(jaxpr.invars)
        if equations.users_definition(jaxpr):
            names = ["" if "[" in name else name for name in jaxpr.debug_info.arg_names or names]
        self._function = jaxpr if equations.users_definition(jaxpr) else None
        for scope, positions in _scopes(jaxpr, {each: i for i, each in enumerate(jaxpr.invars)}):
            if not equations.users_definition(scope):
                continue
            known = self._operands.get(_scope_key(scope, len(positions)), [])
            for position, name in zip(positions, known, strict=False):
                if position is not None and position < len(names):
                    names[position] = names[position] or name
            if self._function is None:
                self._function = scope
        self._pallas = names, len(given["in_shapes"])
        try:
            return real(*args, **kwargs)
        finally:
            self._pallas = None

    def _place_shared(self, name: str, shapes: Any, views: Any) -> Iterator[tuple[str, int, int]]:
        offset = 0
        pairs = zip(_leaves(name, shapes), _leaves(name, views), strict=False)
        for (label, shape), (_, reference) in pairs:
            size = private.GPU_SHARED_SIZE.get()(shape)
            self._places[id(reference)] = offset, size
            yield label, offset, size
            offset += size

    def lower_kernel(self, real: Any, *args: Any, **kwargs: Any) -> Any:
        call = inspect.signature(real).bind(*args, **kwargs)
        given, pallas = call.arguments, self._pallas
        body, inputs = given["body"], len(given["in_shapes"])
        names = self._names = Names(given["kernel_name"])
        self._places = {}
        if pallas and self._function:
            names.defined_at = equations.users_definition(self._function)
            if names.kernel in _PLACEHOLDERS:
                names.kernel = self._function.debug_info.func_name

        def overheard(context: Any, *taken: Any) -> Any:
            *arrays, shared = taken
            parameters = list(_arguments(body, context, *taken))[1:]
            is_named = not pallas and len(parameters) == len(taken)
            label = parameters[-1] if is_named else "smem"
            parts = list(self._place_shared(label, given["smem_scratch_shape"], shared))
            if pallas:  # semaphores follow its inputs
                own, count = pallas
                names.buffers = [*own[:count], *["semaphores"] * (inputs - count), *own[count:]]
            else:
                names.buffers, names.shared = parameters[: len(arrays) * is_named], parts
            return body(context, *taken)

        given["body"] = overheard
        result = real(*call.args, **call.kwargs)
        text = f"{_ATTRIBUTE}={json.dumps(dataclasses.asdict(names))}"
        result[0].operation.attributes[_ATTRIBUTE] = ir.StringAttr.get(text, result[0].context)
        return result

    def _allocated_name(self) -> str:
        """Of the reference that `run_scoped`'s lowering is allocating now."""
        variables = _callers_variables("_run_scoped_lowering_rule")
        if "jaxpr" not in variables or "v" not in variables:
            return ""
        scope = variables["jaxpr"]
        names = self._parameters.get(_scope_key(scope, len(scope.invars))) or _parameter_names(
            scope
        )
        return dict(zip(scope.invars, names, strict=False)).get(variables["v"], "")

    def view_scratch(self, real: Any, context: Any, shape: Any, *rest: Any, **options: Any) -> Any:
        size = math.prod(shape.shape) * jax.dtypes.itemsize_bits(shape.dtype) // 8
        self._names.shared.append(
            (self._allocated_name() or "scratch", context.smem_used_bytes, size)
        )
        return real(context, shape, *rest, **options)

    def reserve_barrier(self, real: Any, context: Any, barrier: Any) -> Any:
        name = self._allocated_name()

        @contextlib.contextmanager
        def reserved() -> Iterator[Any]:
            with real(context, barrier) as reference:
                if name and id(reference) in self._places:
                    self._names.shared.append((name, *self._places[id(reference)]))
                yield reference

        return reserved()


@contextlib.contextmanager
def overhearing() -> Iterator[None]:
    """The modules of kernels that are traced and lowered inside have their names."""
    for row in private.GPU_NAMES:
        row.get()
    listener = _Listener()
    patches: dict[private.Name, Callable[..., Any]] = {
        private.GPU_LOWER_KERNEL: listener.lower_kernel,
        private.GPU_LOWER_PALLAS: listener.lower_pallas,
        private.GPU_RESERVE_BARRIER: listener.reserve_barrier,
        private.GPU_VIEW_SCRATCH: listener.view_scratch,
    }
    scope = private.RUN_SCOPED.get()
    with contextlib.ExitStack() as stack:
        for name, patch in patches.items():  # an outer listener is put aside
            real = getattr(name.get(), "unheard", name.get())
            patched = private.through(patch, real)
            patched.unheard = real
            stack.enter_context(private.replaced(name, patched))
        stack.enter_context(
            private.added(scope, "bind", private.through(listener.bind_scope, scope.bind))
        )
        yield
