"""The changes of changes.py that are made to a Pallas program, as its build() is traced."""

import contextlib
import functools
import importlib.util
import sys
from pathlib import Path
from unittest import mock

import jax
import jax.numpy as jnp
import tessera
from jax.experimental import pallas as pl
from jax.experimental.pallas import tpu as pltpu
from jax.extend import core

from tests.harness.changes import DoesNotApply, tally

TILE = pltpu.VMEM((8, 128), jnp.float32)


def load(path):
    """The file's build()."""
    spec = importlib.util.spec_from_file_location(f"case_{Path(path).stem}", path)
    module = sys.modules[spec.name] = importlib.util.module_from_spec(spec)
    with mock.patch.object(sys, "path", [str(Path(path).parent), *sys.path]):
        spec.loader.exec_module(module)
    return module.build


def _holds_numbers(value):
    dtype = getattr(value, "dtype", None)
    return dtype is not None and not jnp.issubdtype(dtype, jax.dtypes.extended)


# --- Inside each kernel. `inputs` are the references that hold numbers and start written. ---


def _pretend_read(inputs):
    if inputs:
        tessera.pretend(inputs[:1])
    return bool(inputs)


def _pretend_write(inputs):
    pl.run_scoped(lambda spare_: tessera.pretend(write_refs=[spare_]), TILE)
    return True


def _waived_fault(inputs):
    pl.run_scoped(lambda spare_: tessera.pretend([spare_]), TILE)
    return True


# --- Around each launch ---


def _local_kernel(launch):
    def fill(out):
        out[...] = jnp.zeros_like(out)

    params = pltpu.CompilerParams(has_side_effects=True)
    _PALLAS_CALL(fill, jax.ShapeDtypeStruct((8, 128), jnp.float32), compiler_params=params)()
    return launch()


def _identity_op(launch):
    return jax.tree.map(lambda x: jnp.flip(jnp.flip(x)) if _holds_numbers(x) else x, launch())


_PALLAS_CALL = pl.pallas_call
_INSIDE = {f.__name__[1:]: f for f in (_pretend_read, _pretend_write, _waived_fault)}
_AROUND = {f.__name__[1:]: f for f in (_local_kernel, _identity_op)}


def _changing(make_launch, change, made):
    """Stands in for pallas_call or kernel, and appends to `made` where it makes the change."""

    def make(body=None, *args, **options):
        if body is None:
            return lambda body: make(body, *args, **options)

        def launch(*operands):
            @functools.wraps(body)
            def kernel(*refs, **named):
                inputs = jax.tree.leaves(refs[: len(operands)])
                if _INSIDE[change]([ref for ref in inputs if _holds_numbers(ref)]):
                    made.append(change)
                body(*refs, **named)

            if change in _INSIDE:
                return make_launch(kernel, *args, **options)(*operands)
            made.append(change)
            return _AROUND[change](lambda: make_launch(body, *args, **options)(*operands))

        return launch

    return make


@contextlib.contextmanager
def _launches_changed(change, made):
    with (
        mock.patch.object(pl, "pallas_call", _changing(pl.pallas_call, change, made)),
        mock.patch.object(pl, "kernel", _changing(pl.kernel, change, made)),
    ):
        yield


# --- Around the program ---


def _zeros_like_result(program):
    return jax.tree.map(lambda out: jnp.zeros(out.shape, out.dtype), jax.eval_shape(program))


def _short_loop(program, args):
    def step(state):
        return state[0] + 1, program()

    start = jnp.float32(0), _zeros_like_result(program)
    return jax.lax.while_loop(lambda state: state[0] < 1.5, step, start)[1]


def _long_loop(program, args):
    return jax.lax.fori_loop(0, 200, lambda i, _: program(), _zeros_like_result(program))


def _known_branch(program, args):
    return jax.lax.cond(jnp.arange(3).sum() > 2, program, lambda: _zeros_like_result(program))


def _unknown_truth(args):
    """True for any input, but it cannot be computed for one that is only a shape."""
    arrays = [leaf for leaf in jax.tree.leaves(args) if _holds_numbers(leaf) and leaf.size]
    if not arrays:
        raise DoesNotApply("it has no input for a condition to read")
    element = arrays[-1].ravel()[0]
    return ~(element < element)


def _unknown_branch(program, args):
    return jax.lax.cond(_unknown_truth(args), program, lambda: _zeros_like_result(program))


def _unknown_loop(program, args):
    steps = _unknown_truth(args).astype(jnp.int32)
    return jax.lax.fori_loop(0, steps, lambda i, _: program(), _zeros_like_result(program))


def _holds_launch(equation):
    inner = core.jaxprs_in_params(equation.params)
    return equation.primitive.name in ("pallas_call", "core_map", "mpmd_map") or any(
        _holds_launch(nested) for jaxpr in inner for nested in jaxpr.eqns
    )


def _latest_first(jaxpr):
    """Runs each equation as early as dataflow allows, the last first. Tells if launches swap."""
    left, ordered, is_changed = list(jaxpr.eqns), [], False
    while left:
        pending = set()
        for i, equation in enumerate(left):
            operands = {v for v in equation.invars if isinstance(v, core.Var)}
            if not operands & pending:
                ready = i
            pending |= {*equation.outvars, *(v for v in operands if hasattr(v.aval, "inner_aval"))}
        equation = left.pop(ready)
        is_changed |= _holds_launch(equation) and any(map(_holds_launch, left[:ready]))
        if equation.primitive.name == "shard_map":
            inner, is_inner_changed = _latest_first(equation.params["jaxpr"])
            equation = equation.replace(params={**equation.params, "jaxpr": inner})
            is_changed |= is_inner_changed
        ordered.append(equation)
    return jaxpr.replace(eqns=ordered), is_changed


def _reorder(program, args):
    closed = jax.make_jaxpr(program)()
    jaxpr, is_changed = _latest_first(closed.jaxpr)
    if not is_changed:
        raise DoesNotApply("no two of its launches are independent")
    return jax.core.eval_jaxpr(jaxpr, closed.consts)


_WRAPPINGS = {
    f.__name__[1:]: f
    for f in (_short_loop, _long_loop, _unknown_loop, _known_branch, _unknown_branch, _reorder)
}


def _changed_function(function, change, made):
    if change in _WRAPPINGS:
        return lambda *args: _WRAPPINGS[change](lambda: function(*args), args)

    def program(*args):
        with _launches_changed(change, made):
            result = function(*args)
        if not made:
            raise DoesNotApply("it has no launch, or no input, to make the change at")
        return result

    return program


def changed(path, change):
    """The file's build(), for the program with this change; or as it is, if that is None."""
    if change is None:
        return load(path)

    def build(**params):
        made = []
        is_wrapping = change in _WRAPPINGS
        with contextlib.nullcontext() if is_wrapping else _launches_changed(change, made):
            function, args = load(path)(**params)
        return _changed_function(function, change, made), args

    return build


# --- Programs that tests give to tessera.verify ---


def _outcome(verify, function, args, options, change):
    try:
        verify(_changed_function(function, change, []), *args, **options)
    except tessera.VerificationError:
        return "still a finding"
    except tessera.InconclusiveError:
        return "inconclusive"
    except DoesNotApply:
        return "does not apply"
    except (tessera.TesseraError, TypeError, ValueError, NotImplementedError):
        return "refused"
    raise AssertionError(f"{change} turns a finding into ok")


def change_what_the_api_finds():
    """From now on, a finding of tessera.verify must also survive the changes of its source."""
    verify = tessera.verify

    @functools.wraps(verify)
    def verify_and_change(function, *args, **options):
        try:
            return verify(function, *args, **options)
        except tessera.VerificationError:
            tally["faulty kernels"] += 1
            for change in ("pretend_read", "pretend_write", *_AROUND, *_WRAPPINGS):
                tally[_outcome(verify, function, args, options, change)] += 1
            raise

    tessera.verify = verify_and_change
