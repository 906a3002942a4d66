"""Seeded Pallas programs, for what `.tes` lacks: views, masked stores, grids and the host's ops.

The precondition looks each input up in MARKERS, whose entries are odd for those that are valid.
"""

from tests.valid_inputs.generator import INPUTS, RANGES, SLOTS, Generator

MARKERS = [0x5EED0001 + 0x1F2 * i * i for i in range(len(INPUTS))]

HEAD = f"""
import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from jax.experimental import pallas as pl
from jax.experimental.pallas import tpu as pltpu

def iota(shape, axis):
    return lax.broadcasted_iota(np.int32, shape, axis)

def requires(n, x, ids):
    code = (n[0] * {RANGES[1]} + n[1]) * {RANGES[2]} + n[2]
    is_listed = jnp.array({MARKERS}, np.int32)[code] % 2 == 1
    is_fixed = jnp.all(ids == np.arange(8 * 128).reshape(8, 128) % 5)
    return jnp.all((n >= 0) & (n < np.array({RANGES}))) & is_listed & is_fixed
"""


class PallasGenerator(Generator):
    scalar_forms = (
        "{a} + {b}", "{a} + {k}", "{a} - {b}", "{a} * {b}", "{a} // {k}", "{a} % {k}",
        "({a} - 2) // {k}", "jnp.minimum({a}, {b})", "jnp.where({c}, {a}, {b})", "{a} & {k}",
        "pl.cdiv({a}, {k})", "n[abs({a}) % 3]",
    )  # fmt: skip
    condition_forms = ("{a} < {b}", "{a} == {k}", "{a} != {b}", "({a} > 0) & ({b} < {k})")

    def function(self, decorator, parameter=""):
        return self.block(decorator, f"def _({parameter}):", scalars=[parameter][: len(parameter)])

    def view(self):
        """Of 8 rows, in one of the ways that reach them."""
        at = self.below(SLOTS)
        return self.pick(
            f"u.at[pl.ds({at} * 8, 8)]",
            f"u.reshape({SLOTS}, 8, 128).at[{at}]",
            f"u.at[pl.ds({self.below(2)} * 16, 16)].at[pl.ds({self.below(3)} * 4, 8)]",
            f"u.at[pl.ds({self.below(3)} * 8, 16)].reshape(2, 8, 128).at[{self.below(2)}]",
            f"v.at[{self.below(3)}]",
            f"half.bitcast(np.float32).at[pl.ds({self.below(2)} * 8, 8)]",
        )

    def tile(self):
        value, axis = f"{self.view()}[...]", self.pick(0, 1)
        mask = self.pick(
            f"iota((8, 128), {axis}) < {self.scalar()} * {self.pick(1, 2, 40)}",
            f"ids[...] < {self.scalar()}",
            f"(iota((8, 128), 0) >= {self.scalar()}) & (iota((8, 128), 0) % 2 == 0)",
            f"pltpu.roll(iota((8, 128), 0), {self.below(4)}, 0) < 4",
            f"jnp.concatenate([ids[0:4], iota((4, 128), 0)]) == {self.scalar()}",
        )
        moved = self.pick(
            value,
            value,
            f"u[pl.ds({self.below(4)}, 8, stride={self.pick(2, 4)}), :]",
            f"u[pl.ds({self.below(4)} * 8 + {self.below(3)}, 8), :]",
            f"pltpu.roll({value}, {self.below(4)}, {axis})",
            f"jnp.concatenate([{value}[4:], {self.view()}[:4]])",
            f"jnp.tile({value}[{self.pick(0, 3)}:][:2], (4, 1))",
            f"{value} + {value}.max(axis={axis}, keepdims=True)",
            f"jnp.dot({value}, jnp.ones((128, 128)))",
            f"jnp.dot(jnp.ones((8, 8)), {value})",
            f"jnp.pad({value}[:, :8].T, ((0, 0), (0, 120)))",
            f"jnp.take_along_axis({value}, (iota((8, 128), 0) + {self.below(3)}) % 8, 0)",
            f"pltpu.bitcast(half[pl.ds({self.below(2)} * 16, 16), :], np.float32)",
        )
        return self.pick(moved, *[f"jnp.where({mask}, {moved}, 0.0)"] * 3)

    def a_read(self):
        self.emit(f"acc[...] += {self.tile()}")

    def a_write(self):
        self.emit(f"{self.view()}[...] = {self.pick('acc[...]', self.tile())}")

    def a_partial_write(self):
        size = self.pick(1, 2, 4)
        rows = f"pl.ds({self.below(4)} * {self.pick(1, 4, 8)}, {size}, stride={self.pick(1, 2)})"
        self.emit(f"u[{rows}, :] = acc[0:{size}]")

    def a_masked_store(self):
        mask = f"iota((8, 128), {self.pick(0, 0, 1)}) < {self.scalar()} * {self.pick(1, 2, 64)}"
        target = self.pick(self.view(), f"u.at[pl.ds({self.below(4)} * 9, 8)]")
        self.emit(f"pltpu.store({target}, acc[...], mask={mask})")

    def a_copy(self):
        name, count = self.name("copy"), f"({self.below(9)})"
        sides = [f"x.at[pl.ds({self.below(SLOTS)} * 8, 8)]", self.view()]
        if self.chance(0.5):
            sides = [f"{side}.at[pl.ds(0, {count})]" for side in sides]
        self.emit(f"{name} = pltpu.async_copy({sides[0]}, {sides[1]}, done.at[{self.below(2)}])")
        if self.chance(0.6):
            self.body(1)
        with self.function(f"@pl.when({self.condition() if self.spoils() else True})"):
            self.emit(f"{name}.wait()")

    def an_edge_copy(self):
        """x has 36 rows, so 4 more are padding."""
        count = f"pl.multiple_of({self.below(3)} * 8 + n[0] * 0, 8)"
        source = f"x.at[pl.ds({self.pick(16, 24, 24, 32)}, {count})]"
        self.emit(f"pltpu.sync_copy({source}, u.at[pl.ds(0, {count})])")

    def a_table(self):
        """Integers that reach control through a tile, or through a DMA."""
        name = self.name("found")
        if self.chance(0.5):
            self.emit(f"{name} = jnp.sum(jnp.where(ids[0:1, 0:8] < {self.scalar()}, 1, 0)) % 4")
        else:
            self.emit(f"pltpu.sync_copy(ids.at[pl.ds({self.below(8)}, 1)], table)")
            self.emit(f"{name} = table[0, {self.below(5)}]")
        self.scalars = [*self.scalars, name, name]

    def a_branch(self):
        with self.function(f"@pl.when({self.condition()})"):
            self.emit("pass")
            self.body()

    def a_switch(self):
        arms = [f"lambda: {self.tile()}" for _ in range(3)]
        self.emit(f"acc[...] += lax.switch({self.scalar()}, [{', '.join(arms)}])")

    def a_loop(self):
        with self.function(f"@pl.loop({self.below(2)}, {self.below(4)})", self.name("i")):
            self.emit("pass")
            self.body()

    statements = (
        a_read, a_read, a_read, a_write, a_partial_write, a_masked_store, a_copy, a_copy,
        an_edge_copy, a_table, a_branch, a_switch, a_loop,
    )  # fmt: skip

    def kernel(self):
        self.emit("acc[...] = jnp.zeros((8, 128))")
        filled = self.pick(32, 32, 32, 28, 20, 12)
        self.emit(f"u[0:{filled}] = jnp.zeros(({filled}, 128))")
        self.emit("v[...] = jnp.zeros((3, 8, 128))")
        filled = self.pick(32, 32, 24, 19)
        self.emit(f"half[0:{filled}] = jnp.zeros(({filled}, 128), jnp.bfloat16)")
        self.scalars.append("step")
        self.finish_body()
        with self.function(f"@pl.when({self.condition() if self.spoils() else True})"):
            self.emit("out[...] = acc[...] + window[...]")
        return self.lines

    def host(self):
        self.scalars = self.scalars[:3]
        before = self.pick("n", "n", "jnp.cumsum(n) % 4", "jnp.sort(n)", "n[::-1]",
                           "jnp.repeat(jnp.arange(3), n, total_repeat_length=3)")  # fmt: skip
        steps = self.pick("1", "2", "3", "m[0]", "m[1] + 1")
        after = self.pick(
            "y", "y", "y[:8] * 2", "y.T", "y.reshape(4, 8, 128)[m[0]] + 1",
            f"jnp.where(jnp.arange(32)[:, None] < 8 * ({steps} + {self.or_spoilt('0', 1)}), y, 0)",
            "jnp.where(jnp.arange(32)[:, None] < 8 * n[1], y, 0).sum(axis=0)",
        )  # fmt: skip
        call = self.pick(
            "call(m)", "call(m)", "call(m)",
            "lax.cond(n[2] > 0, call, lambda m: jnp.zeros((32, 128)), m)",
            "lax.fori_loop(0, n[1], lambda i, y: call((m + i) % 4), jnp.zeros((32, 128)))",
        )  # fmt: skip
        return before, steps, call, after

    def program(self):
        """Its text, and the chip that it is for."""
        kernel = self.kernel()
        before, steps, call, after = self.host()
        window = self.pick("i", "n[i % 3]", "i + n[2]", "i + n[0]")
        block = self.pick("i", "i", "i // 2", "n[i % 3]")
        semantics = self.pick("arbitrary", "arbitrary", "parallel")
        lines = [
            HEAD,
            "def kernel(n, x, window, ids, out, acc, u, v, half, table, done):",
            "    step = pl.program_id(0)",
            *kernel,
            f"""
def fn(n, x, ids):
    def call(m):
        return pl.pallas_call(
            kernel,
            out_shape=jax.ShapeDtypeStruct((32, 128), np.float32),
            grid_spec=pltpu.PrefetchScalarGridSpec(
                num_scalar_prefetch=1,
                grid=({steps},),
                in_specs=[pl.BlockSpec(memory_space=pl.ANY),
                          pl.BlockSpec((8, 128), lambda i, n: ({window}, 0)),
                          pl.BlockSpec((8, 128), lambda i, n: (0, 0))],
                out_specs=pl.BlockSpec((8, 128), lambda i, n: ({block}, 0)),
                scratch_shapes=[pltpu.VMEM((8, 128), np.float32), pltpu.VMEM((32, 128), np.float32),
                                pltpu.VMEM((3, 8, 128), np.float32),
                                pltpu.VMEM((32, 128), jnp.bfloat16),
                                pltpu.SMEM((1, 128), np.int32), pltpu.SemaphoreType.DMA((2,))],
            ),
            compiler_params=pltpu.CompilerParams(dimension_semantics=("{semantics}",)),
        )(m, x, x, ids)

    m = {before}
    y = {call}
    return {after}

def build():
    ids = (np.arange(8 * 128).reshape(8, 128) % 5).astype(np.int32)
    shapes = jax.ShapeDtypeStruct((3,), np.int32), jax.ShapeDtypeStruct((36, 128), np.float32)
    return fn, (*shapes, ids)
""",
        ]
        return "\n".join(lines), "tpu_v5p" if semantics == "parallel" else "tpu_v5e"
