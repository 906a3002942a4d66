"""What ships has its order and lifetimes in its dataflow, which is all that XLA keeps."""

import dataclasses
import itertools
import random

import jax
import numpy as np
import pytest
from jax._src.interpreters import mlir
from jaxlib.mlir import ir

from src.runtime import tessera_jax
from tests.harness import cli
from tests.tpu import steps

HBM = 0  # a color


@dataclasses.dataclass
class Launch:
    name: str
    operands: list
    results: list
    after: set  # the earlier launches that dataflow makes it wait for
    config: dict

    def input_color(self, value):
        colors = self.config.get("input_memory_space_colors", [])
        index = self.operands.index(value)
        return next((entry["color"] for entry in colors if entry["operand_index"] == index), None)


def launches_in(text):
    """As MLIR parses them. Values are named by their numbers."""
    launches, makers = [], {}
    configs = iter(steps.configs(text))

    def visit(op):
        if "tpu_custom_call" in str(op.attributes["call_target_name"]):
            operands, results = ([v.get_name() for v in part] for part in (op.operands, op.results))
            earlier = [makers[value] for value in operands if value in makers]
            after = {i for maker in earlier for i in launches[maker].after | {maker}}
            makers.update(dict.fromkeys(results, len(launches)))
            name = op.attributes["kernel_name"].value if "kernel_name" in op.attributes else ""
            launches.append(
                Launch(name, operands, results, after, next(configs)["custom_call_config"])
            )

    def walk(op):
        if op.name == "stablehlo.custom_call":
            visit(op)
        return ir.WalkResult.ADVANCE

    with mlir.make_ir_context():
        ir.Module.parse(text).operation.walk(walk)
    return launches


def is_total_order(launches):
    return all(launch.after == set(range(i)) for i, launch in enumerate(launches))


def test_the_prefetch_starts_before_the_kernel_that_it_overlaps(tmp_path):
    path = steps.compile_to(tmp_path, "examples/tpu/prefetch.tes", "tpu_v5e")
    launches = launches_in(path.read_text())
    assert [launch.name for launch in launches] == ["subtract_prefetch", "column_means", "subtract"]
    assert is_total_order(launches)
    assert [launches[i].input_color("%arg0") for i in (0, 2)] == [HBM, HBM]
    kernel = tessera_jax.load_compiled(path.with_suffix(".json"))
    loaded = jax.export.export(jax.jit(kernel), platforms=["tpu"])(*kernel.inputs).mlir_module()
    assert is_total_order(launches_in(loaded))


def test_the_last_wait_takes_the_source_and_hands_on_the_target(tmp_path):
    source = """program p(x: f32[8, 128]) -> (y: f32[8, 128], z: f32[8, 128]) {
      scratch made: f32[8, 128], done: dma_sem
      kernel make { sync_copy(x, made) }
      kernel begin { start(copy(made, y, done)) }
      kernel other { sync_copy(x, z) }
      kernel end { wait(copy(x, z, done)) }
    }"""
    text = steps.compile_to(tmp_path, steps.write(tmp_path, source), "tpu_v5e").read_text()
    make, begin, _, end = launches_in(text)
    assert end.input_color(make.results[0]) == end.input_color(begin.results[0]) == HBM
    last_line = next(line for line in text.splitlines() if 'kernel_name = "end"' in line)
    returned = text.split("return ")[1].split(" : ")[0].split(", ")
    assert set(returned) <= set(last_line.split(" = ")[0].replace(",", "").split())


def test_a_v4_refuses_vmem_that_is_in_flight_between_kernels(tmp_path):
    source = """program p(x: f32[8, 128] in VMEM) -> (y: f32[8, 128]) {
      scratch done: dma_sem
      kernel begin { start(copy(x, y, done)) }
      kernel end { wait(copy(x, y, done)) }
    }"""
    done = steps.try_compile(tmp_path, steps.write(tmp_path, source), "tpu_v4")
    assert "a copy may use 'x' between two kernels" in done.stderr


def random_program(pick, chains):
    """Each chain makes a buffer, copies it across two launches, and waits on other buffers."""
    kernels = [
        [
            f"parallel i in 1 {{ t{i}[...] = x + {i}.0 }}",
            f"start(copy(t{i}, y{i}, done[{i}]))" if i % 2 else f"start(copy(t{i}, y{i}, d{i}))",
            f"wait(copy(x, spare, {f'done[{i}]' if i % 2 else f'd{i}'}))",
        ]
        for i in range(chains)
    ] + [["scratch s: sem; signal(s); wait(s)"]]
    turns = [i for i, chain in enumerate(kernels) for _ in chain]
    pick.shuffle(turns)
    outputs = ", ".join(f"y{i}: f32[8, 128]" for i in range(chains))
    scratch = ", ".join(f"t{i}: f32[8, 128], d{i}: dma_sem" for i in range(chains))
    names = itertools.count()
    body = "\n".join(f"kernel k{next(names)} {{ {kernels[i].pop(0)} }}" for i in turns)
    return f"""program p(x: f32[8, 128]) -> ({outputs}) {{
      scratch {scratch}, spare: f32[8, 128], done: dma_sem[{chains}]
      {body}
    }}"""


@pytest.mark.parametrize("seed", range(4))
def test_what_ships_is_right_under_any_order_and_lifetime_that_xla_may_choose(seed, tmp_path):
    pick = random.Random(seed)
    chains = pick.randint(2, 4)
    source = steps.write(tmp_path, random_program(pick, chains))
    path = steps.compile_to(tmp_path / "shipped", source, "tpu_v5e")
    assert is_total_order(launches_in(path.read_text()))
    assert cli.verify(path)["verdict"] == "ok"
    x = np.random.default_rng(seed).random((8, 128), np.float32)
    np.testing.assert_array_equal(
        cli.run(path, tmp_path, inputs=[x]), [x + i for i in range(chains)]
    )
