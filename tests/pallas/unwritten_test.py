"""Unwritten elements on their way through the host. marks_test.py has the rule of each op."""

import functools

import jax
import jax.numpy as jnp
import numpy as np
import pytest
import tessera
from jax import lax
from jax.experimental import pallas as pl
from jax.experimental.pallas import tpu as pltpu
from jax.sharding import Mesh
from jax.sharding import PartitionSpec as P

from tests.harness import cli
from tests.pallas.exported import export, verdict

verify = functools.partial(tessera.verify, target="tpu_v5e")
SMEM = pl.BlockSpec(memory_space=pltpu.SMEM)
VMEM = pl.BlockSpec(memory_space=pltpu.VMEM)
NUMBER = jax.ShapeDtypeStruct((), jnp.int32)
X = jax.ShapeDtypeStruct((32, 128), jnp.float32)

jax.config.update("jax_num_cpu_devices", 4)


def head(x, rows=16):
    """Doubles the first rows of `x`, and leaves the others unwritten."""

    def kernel(x_ref, o_ref):
        o_ref[...] = x_ref[...] * 2

    block = pl.BlockSpec((8, x.shape[1]), lambda i: (i, 0))
    out = jax.ShapeDtypeStruct(x.shape, x.dtype)
    return pl.pallas_call(kernel, out, grid=(rows // 8,), in_specs=[block], out_specs=block)(x)


def whole(x):
    return head(x, len(x))


def below(rows, x):
    return jnp.where(lax.broadcasted_iota(jnp.int32, x.shape, 0) < rows, x, 0)


def table(*entries, size=4):
    def kernel(o_ref):
        for i, entry in enumerate(entries):
            o_ref[i] = entry

    return pl.pallas_call(kernel, jax.ShapeDtypeStruct((size,), jnp.int32), out_specs=SMEM)()


def row_at(indices, x):
    def kernel(i_ref, x_ref, o_ref):
        o_ref[...] = x_ref[pl.ds(i_ref[0], 1)]

    out = jax.ShapeDtypeStruct((1, 128), x.dtype)
    return pl.pallas_call(kernel, out, in_specs=[SMEM, VMEM])(indices, x)


def test_a_mask_may_come_from_an_input_or_a_kernel():
    def by_input(rows, x):
        return below(rows, head(x)).sum(0)

    assert verify(by_input, np.int32(16), X)["scope"]["inputs"] == "given"
    with pytest.raises(
        tessera.VerificationError, match=r"unwritten_test.py:\d+:\d+: error: this reads"
    ):
        verify(lambda rows, x: below(rows, head(x)), np.int32(17), X)
    assert verdict(by_input, NUMBER, X) == "uninit"
    proof = verify(lambda x: below(table(16)[0], head(x)), X)
    assert (proof["scope"]["inputs"], proof["scope"]["remarks"]) == ("all", [])


def test_an_input_set_adds_to_an_example_that_only_a_mask_reads(tmp_path):
    program = export(tmp_path, lambda rows, x: below(rows, head(x)), np.int32(17), X)
    np.save(tmp_path / "rows.npy", np.int32(16))
    assert cli.verify(program, f"--in-set={tmp_path / 'rows.npy'},")["verdict"] == "uninit"


def test_a_mask_that_hides_nothing_does_not_narrow_the_verdict():
    proof = verify(lambda rows, x: below(rows, head(x)[:16]) + head(x)[:16], np.int32(3), X)
    assert proof["scope"]["inputs"] == "all"


def test_what_is_only_moved_keeps_its_note():
    def moved(x):
        return head(x).T[::-1].astype(jnp.bfloat16)

    assert "part of the output" in str(verify(moved, X)["scope"]["remarks"])
    assert verdict(moved, X, strict=True) == "inconclusive"
    assert not verify(lambda x: moved(x)[:, :16], X)["scope"]["remarks"]
    assert verdict(lambda x: whole(moved(x).T), X) == "uninit"
    assert verdict(lambda x: head(moved(x).T), X) == "ok"


def test_an_unknown_value_stays_unknown():
    def fn(indices, x):
        def kernel(i_ref, o_ref):
            o_ref[0] = i_ref[0]

        out = jax.ShapeDtypeStruct((1,), jnp.int32)
        return row_at(pl.pallas_call(kernel, out, in_specs=[SMEM], out_specs=SMEM)(indices) + 1, x)

    assert verdict(fn, jax.ShapeDtypeStruct((1,), jnp.int32), X) == "inconclusive"


def test_an_unwritten_condition_is_a_finding():
    def fn(index, x):
        return lax.cond(table(1)[index] > 0, whole, jnp.negative, x)

    assert verdict(functools.partial(fn, 0), X) == "ok"
    assert verdict(functools.partial(fn, 1), X) == "uninit"


@pytest.mark.parametrize("n", [np.int32(3), NUMBER], ids=["followed", "unknown"])
def test_unwritten_elements_flow_through_branches_and_round_loops(n):
    def in_an_arm(n, x):
        return lax.cond(n > 0, head, whole, x)

    def two_steps_later(n, x):
        return lax.fori_loop(0, n, lambda _, s: (head(x), s[0], s[1]), (x, x, x))[2]

    assert verdict(lambda n, x: in_an_arm(n, x).sum(), n, X) == "uninit"
    assert verdict(lambda n, x: whole(two_steps_later(n, x)), n, X) == "uninit"
    proof = verify(lambda n, x: (head(in_an_arm(n, x))[:16], two_steps_later(n, x)), n, X)
    assert str(proof["scope"]["remarks"]).count("never written") == 1


def test_a_copy_for_an_alias_keeps_them():
    def fn(x):
        def kernel(x_ref, o_ref):
            o_ref[...] = x_ref[...] + 1

        y = head(x)
        return pl.pallas_call(kernel, X, input_output_aliases={0: 0})(y), y[:16]

    assert verdict(fn, X) == "uninit"


def test_resharding_keeps_them():
    mesh = Mesh(np.array(jax.devices()[:4]), ("x",))

    def on_mesh(fn, spec):
        return jax.shard_map(fn, mesh=mesh, in_specs=spec, out_specs=spec, check_vma=False)

    def fn(rows, x):
        return on_mesh(functools.partial(head, rows=rows), P(None, "x"))(on_mesh(head, P("x"))(x))

    x = jax.ShapeDtypeStruct((128, 512), jnp.float32)
    assert verdict(functools.partial(fn, 16), x) == "ok"
    assert verdict(functools.partial(fn, 24), x) == "uninit"


def test_an_array_of_full_size_is_followed_as_a_shape():
    def fn(rows, x):
        return below(rows, head(x).reshape(-1, 64, 128).transpose(0, 2, 1)).sum(0)

    x = jax.ShapeDtypeStruct((1 << 18, 8192), jnp.float32)  # 8 GiB
    assert verdict(fn, np.int32(16), x) == "ok"
    assert verdict(fn, np.int32(17), x) == "uninit"


def test_a_simulation_masks_them_too():
    x = np.arange(32 * 128, dtype=np.float32).reshape(32, 128)

    def fn(x):
        return row_at(below(1, table(5)).sum(keepdims=True), below(16, head(x)))

    np.testing.assert_array_equal(tessera.simulate(fn, x, target="tpu_v5e"), x[5:6] * 2)
    with pytest.raises(tessera.VerificationError, match="nothing has written"):
        tessera.simulate(lambda x: row_at(table(5)[::-1] * 0, x), x, target="tpu_v5e")
