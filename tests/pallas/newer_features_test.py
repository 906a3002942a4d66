"""What Pallas gained after the oldest JAX that Tessera supports."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
import tessera
from jax._src.pallas.mosaic import prefetch, primitives
from jax.experimental import pallas as pl
from jax.experimental.pallas import tpu as pltpu

X = np.arange(64 * 128, dtype=np.float32).reshape(64, 128)
annotate = getattr(pltpu, "annotate", None) or primitives.annotate


@pytest.mark.parametrize("promised", ["input", "output"])
def test_a_false_no_store_is_reported(promised):
    def kernel(x_ref, o_ref):
        x_ref = annotate(x_ref, no_store=promised == "input", no_bank_conflict=True)
        o_ref = annotate(o_ref, no_store=promised == "output", no_hazard=promised == "input")
        o_ref[...] = x_ref[...]

    vmem = pl.BlockSpec(memory_space=pltpu.VMEM)
    shape = jax.ShapeDtypeStruct(X.shape, X.dtype)
    fn = pl.pallas_call(kernel, shape, in_specs=[vmem], out_specs=vmem)
    if promised == "input":
        tessera.verify(fn, X, target="tpu_v6e")
        np.testing.assert_array_equal(tessera.simulate(fn, X, target="tpu_v6e"), X)
        return
    with pytest.raises(tessera.VerificationError, match="no_store"):
        tessera.verify(fn, X, target="tpu_v6e")


def prefetched_double(x, cores, count, awaited=True):
    mesh = pltpu.TensorCoreMesh(axis_name="core", num_cores=cores)

    def body(x_ref, o_ref):
        o_ref[...] = 2 * x_ref[...]

    mode = pl.Buffered(buffer_count=3, prefetched_count=count)
    pipeline, start = prefetch.emit_pipeline_with_async_prefetch(
        body,
        grid=(8,),
        in_specs=[pl.BlockSpec((8, 128), lambda i: (i, 0), pipeline_mode=mode)],
        out_specs=[pl.BlockSpec((8, 128), lambda i: (i, 0))],
        mesh=mesh,
        core_axis_name="core",
        dimension_semantics=(pltpu.PARALLEL,),
    )
    x_ref, o_ref = jax.new_ref(x), jax.new_ref(jnp.zeros_like(x))
    allocations = start(x_ref)

    @pl.kernel(mesh=mesh)
    def consume():
        if awaited:
            pipeline(x_ref, o_ref, allocations=allocations)
        else:
            pltpu.sync_copy(allocations[0].window_ref.at[0], o_ref.at[:8])

    consume()
    return jax.freeze(o_ref)


@pytest.mark.parametrize("target, cores", [("tpu_v5e", 1), ("tpu_v5p", 2)])
@pytest.mark.parametrize("count", [1, 2])
def test_a_prefetch_is_proved_across_its_kernels(target, cores, count):
    def fn(x):
        return prefetched_double(x, cores, count)

    tessera.verify(fn, X, target=target)
    np.testing.assert_array_equal(tessera.simulate(fn, X, target=target), 2 * X)


def test_a_prefetch_that_nothing_awaits_is_reported():
    with pytest.raises(tessera.VerificationError) as raised:
        tessera.verify(lambda x: prefetched_double(x, 1, 2, awaited=False), X, target="tpu_v5e")
    assert raised.value.report["verdict"] in ("race", "leftover")
