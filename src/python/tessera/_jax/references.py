"""Finds what the user calls the references of a kernel or of a scope.

JAX records the parameters of the function that it traced. That is too little if the function takes
`*refs`, closes over references, or is a wrapper of JAX's. So a reference has the first of these:

1. its parameter, or the variable into which the function unpacks that;
2. what a load, a store, a DMA or a signal calls it;
3. the variable that it was made for outside the kernel;
4. the parameter under which a helper uses it.
"""

import ast
import collections
import re
from collections.abc import Iterator
from typing import Any, NamedTuple

from tessera._jax import equations, source

_ACCESSES = ("get", "swap", "addupdate")
_SIGNALS = ("semaphore_signal", "semaphore_wait")
_COPY = ("src_ref", "dst_ref", "sem")
_REMOTE_COPY = ("src_ref", "dst_ref", "send_sem", "recv_sem")
# Mosaic GPU's primitives: the function that makes each, and its parameters that are references.
_GPU_CALLS = {
    "barrier_arrive": ("barrier_arrive", ("barrier",)),
    "barrier_wait": ("barrier_wait", ("barrier",)),
    "copy_gmem_to_smem": ("copy_gmem_to_smem", ("src", "dst", "barrier")),
    "copy_smem_to_gmem": ("copy_smem_to_gmem", ("src", "dst")),
    "wgmma_ref": ("wgmma", ("acc", "a", "b")),
}
_PIPELINES_OWN = r"\.(window_ref|sem_recvs|sem_sends)\b"  # src/pallas/names.c names these
_MAX_USES = 6  # of one reference that are looked up in the source


class _Use(NamedTuple):
    equation: Any
    position: int  # among the references that it takes
    around: Any  # the equation that holds it, or None

    def written(self) -> Any:
        """The equation at the user's line. The DMA of `sync_copy` is in a scope of JAX's."""
        is_hidden = self.around and not equations.users_frame(self.equation)
        return self.around if is_hidden else self.equation


def variables(function: Any) -> list[Any]:
    return [*function.constvars, *function.invars]


def passed(equation: Any, function: Any) -> dict[Any, Any]:
    """From each reference of `function` that comes from outside to the equation's operand."""
    is_test = equation.primitive.name == "while" and function is equation.params["cond_jaxpr"].jaxpr
    if is_test or equations.grid(equation):
        return {}
    inner, outer = variables(function), list(equation.invars)
    if equation.primitive.name not in ("run_scoped", "core_map", "mpmd_map"):
        outer = outer[len(outer) - len(inner) :]  # after a branch's index or what a test takes
    return {
        own: operand
        for own, operand in zip(inner, outer, strict=False)
        if equations.is_reference(own) and equations.is_reference(operand)
    }


def made_by(equation: Any) -> dict[Any, str]:
    """The reference that `jax.new_ref` or the like gives, with its variable."""
    if equation.primitive.name not in ("new_ref", "empty_ref"):
        return {}
    return {equation.outvars[0]: source.variable_for(source.at(equations.users_frame(equation)))}


def _uses(function: Any, roots: dict[Any, Any], around: Any = None) -> Iterator[tuple[Any, _Use]]:
    """Each root with each use of it. `around` is the equation that holds `function`."""
    for equation in function.eqns:
        if equation.primitive.name in (*_ACCESSES, *_SIGNALS, *_GPU_CALLS, "dma_start"):
            for position, operand in enumerate(filter(equations.is_reference, equation.invars)):
                if operand in roots:
                    yield roots[operand], _Use(equation, position, around)
        for inner in equations.functions_in(equation):
            pairs = passed(equation, inner).items()
            yield from _uses(
                inner, {own: roots[each] for own, each in pairs if each in roots}, equation
            )


def _operand(use: _Use) -> source.Expression | None:
    """How the source writes one of the references that an equation takes."""
    equation, position, _ = use
    found = source.at(equations.users_frame(use.written()))
    if not found:
        return None
    if equation.primitive.name in _ACCESSES:
        is_index = isinstance(found.node, ast.Subscript) and position == 0
        return found.part(found.node.value) if is_index else None
    if equation.primitive.name in _SIGNALS:
        return found.argument(0, "sem_or_view") if found.callee() in _SIGNALS else None
    # `select_ref` puts several references in the place of one, and then positions say nothing.
    count = sum(map(equations.is_reference, equation.invars))
    if equation.primitive.name in _GPU_CALLS:
        callee, parameters = _GPU_CALLS[equation.primitive.name]
        fits = found.callee() == callee and count == len(parameters)
        return found.argument(position, parameters[position]) if fits else None
    if count == len(_REMOTE_COPY) and (copy := found.call_of("(make_)?async_remote_copy")):
        position = (0, 1, 3, 2)[position]  # the equation has the target's semaphore first
        return copy.argument(position, _REMOTE_COPY[position])
    copy = found.call_of("(make_)?async_copy|sync_copy")
    return copy.argument(position, _COPY[position]) if copy and count == len(_COPY) else None


def _spellings(function: Any, wanted: list[Any], own: Any) -> tuple[dict[Any, str], dict[Any, str]]:
    """What the uses call each of `wanted`: in the function `own`, and in its helpers."""
    uses: dict[Any, list[_Use]] = collections.defaultdict(list)
    for root, use in _uses(function, {each: each for each in wanted}):
        if len(uses[root]) < _MAX_USES:
            uses[root].append(use)
    direct: dict[Any, str] = {}
    borrowed: dict[Any, str] = {}
    for root, found in uses.items():
        for use in sorted(found, key=lambda each: len(equations.users_stack(each.written()))):
            operand = _operand(use)
            if whole := operand and operand.reference():
                owner = whole.parameter_of()
                is_outer = own in whole.scopes and owner in whole.scopes[: whole.scopes.index(own)]
                names = direct if owner in (None, own) or is_outer else borrowed
                names.setdefault(root, ast.unparse(whole.node))
            if root in direct:
                break
    return _unshared(direct), _unshared(borrowed)


def as_used(function: Any) -> list[str]:
    """What its uses call each parameter of a function; empty where nothing tells."""
    direct, borrowed = _spellings(
        function, list(filter(equations.is_reference, function.invars)), None
    )
    return [direct.get(each) or borrowed.get(each, "") for each in function.invars]


def _unshared(names: dict[Any, str]) -> dict[Any, str]:
    """Leaves out a name that stands for several references in turn."""
    counts = collections.Counter(names.values())
    return {root: name for root, name in names.items() if counts[name] == 1}


def parameters(function: Any) -> dict[Any, str]:
    """As JAX recorded them, if they are the user's."""
    names = function.debug_info.arg_names or ()
    if len(names) != len(function.invars) or not equations.users_definition(function):
        return {}
    return dict(zip(function.invars, names, strict=True))


def _unwrapped_parameters(
    equation: Any, function: Any, own: source.Function, spelt: dict[Any, str]
) -> dict[Any, str]:
    """For `pl.kernel`, which puts what a body closes over between its inputs and its outputs.

    Nothing says how many those are, so this takes the count that fits the parameters and the uses.
    """
    inputs, names = len(equation.invars), source.required(own)
    references = list(map(equations.is_reference, equation.invars))
    most = next((i for i, is_one in enumerate(reversed(references)) if not is_one), inputs)
    if own.args.vararg:
        rest = range(0 if most else len(function.invars) - len(names))
        names = [*names, *(f"{own.args.vararg.arg}[{i}]" for i in rest)]
    captured = len(function.invars) - len(names)
    if not 0 <= captured <= most:
        return {}
    taken = [*function.invars[: inputs - captured], *function.invars[inputs:]]
    found = dict(zip(taken, names, strict=True))
    roots = ((root, re.split(r"\W", name)[0], name) for root, name in spelt.items())
    is_refuted = any(first in names and found.get(root) != name for root, first, name in roots)
    return {} if is_refuted else found


def names(equation: Any, function: Any, outside: dict[Any, str]) -> list[str]:
    """For each of the function's `variables`; empty where nothing tells, or it is no reference.

    `outside` names the references of the function that holds the equation.
    """
    known = parameters(function)
    is_scope = equation.primitive.name == "run_scoped"
    wanted = [
        each
        for each in (function.invars if is_scope else variables(function))
        if equations.is_reference(each) and re.search(r"^$|\[\d+\]$", known.get(each, ""))
    ]
    if is_scope and not known:
        recorded = "".join(function.debug_info.arg_names or ())
        wanted = [] if re.search(_PIPELINES_OWN, recorded) else wanted
    if wanted:
        code = equations.named_code(function)
        own = source.definition(code) if code else None
        direct, borrowed = _spellings(function, wanted, own)
        if equation.primitive.name == "mpmd_map" and all(each in wanted for each in known):
            known = _unwrapped_parameters(equation, function, own, direct) if own else {}
        if own:
            known = dict(zip(known, source.unpacked(own, list(known.values())), strict=True))
        operands = passed(equation, function)
        for each in wanted:
            if re.search(r"^$|\[\d+\]$", known.get(each, "")):
                outer = outside.get(operands.get(each))
                known[each] = direct.get(each) or outer or borrowed.get(each) or known.get(each, "")
    found = (known.get(each, "") for each in variables(function))
    return ["" if re.search(_PIPELINES_OWN, name) else name for name in found]
