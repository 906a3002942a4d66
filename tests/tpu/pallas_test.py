"""Configs equal those that Pallas writes for the same kernels, also through the JAX loader."""

import hashlib
import json
import os
import re

os.environ["XLA_FLAGS"] = "--xla_force_host_platform_device_count=4"

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax.experimental import pallas as pl
from jax.experimental.pallas import tpu as pltpu
from jax.sharding import PartitionSpec

from src.runtime import tessera_jax
from tests.tpu import steps

BLOCK = jax.ShapeDtypeStruct((8, 128), jnp.float32)
SPACES = {"VMEM": pltpu.VMEM, "SMEM": pltpu.SMEM, "HBM": pltpu.HBM, "ANY": pl.ANY}
KERNELS = "tests/tpu/kernels"
ANY = pl.BlockSpec(memory_space=pl.ANY)


def lower(function, *shapes):
    return jax.export.export(jax.jit(function), platforms=["tpu"])(*shapes).mlir_module()


def on_v5p():
    device = jax.sharding.AbstractDevice("TPU v5p", 2, "tpu")
    return jax.sharding.use_abstract_mesh(jax.sharding.AbstractMesh((), (), abstract_device=device))


def without_bodies(stablehlo):
    configs = steps.configs(stablehlo)
    assert configs
    for config in configs:
        del config["custom_call_config"]["body"]
    return configs


def shipped(tmp_path, source, **params):
    return steps.compile_to(tmp_path, source, "tpu_v5p", params).read_text()


def loaded(tmp_path, source, **params):
    path = steps.compile_to(tmp_path, source, "tpu_v5p", params)
    return tessera_jax.load_compiled(path.with_suffix(".json")), path.read_text()


def pallas_copy(source, targets, **params):
    def body(x, *outputs):
        pltpu.sync_copy([x] * len(outputs), list(outputs))

    def function(x):
        return pl.pallas_call(
            body,
            out_shape=[BLOCK if to is pl.ANY else to(BLOCK.shape, BLOCK.dtype) for to in targets],
            in_specs=[pl.BlockSpec(memory_space=source)],
            out_specs=[pl.BlockSpec(memory_space=to) for to in targets],
            compiler_params=pltpu.CompilerParams(**params),
        )(pltpu.with_memory_space_constraint(x, source))

    with on_v5p():
        return lower(function, BLOCK)


@pytest.mark.parametrize("source", SPACES)
@pytest.mark.parametrize("target", SPACES)
def test_colors(source, target, tmp_path):
    ours = shipped(tmp_path, f"{KERNELS}/copy.tes", FROM=source, TO=target)
    assert without_bodies(ours) == without_bodies(pallas_copy(SPACES[source], [SPACES[target]]))


def test_colors_of_several_outputs(tmp_path):
    ours = shipped(tmp_path, f"{KERNELS}/two_outputs.tes")
    assert without_bodies(ours) == without_bodies(pallas_copy(pl.ANY, [pltpu.VMEM] * 2))


def test_host_color(tmp_path):
    (config,) = steps.configs(shipped(tmp_path, f"{KERNELS}/copy.tes", TO="HOST"))
    assert config["custom_call_config"]["output_memory_space_colors"] == [{"color": 5}]


def test_vmem_limit(tmp_path):
    text = "kernel k(x: f32[8, 128]) -> (y: f32[8, 128]) vmem_limit 4096 { sync_copy(x, y) }"
    theirs = pallas_copy(pl.ANY, [pl.ANY], vmem_limit_bytes=4096)
    assert without_bodies(shipped(tmp_path, steps.write(tmp_path, text))) == without_bodies(theirs)


def test_scalar_subcore(tmp_path):
    from jax.experimental.pallas import tpu_sc

    shape = jax.ShapeDtypeStruct((128,), jnp.int32)
    with on_v5p():
        mesh = tpu_sc.ScalarSubcoreMesh(axis_name="core", num_cores=1)
        theirs = lower(pl.kernel(lambda x, y: pltpu.sync_copy(x, y), shape, mesh=mesh), shape)
    ours = shipped(tmp_path, f"{KERNELS}/scalar_subcore.tes")
    assert without_bodies(ours) == without_bodies(theirs)


def sharded(function):
    mesh = jax.sharding.Mesh(np.array(jax.devices()), ("ring",))
    spec = PartitionSpec("ring")
    return jax.shard_map(function, mesh=mesh, in_specs=spec, out_specs=spec, check_vma=False)


def pallas_ring(x):
    def body(x, y, sent, landed):
        right = ((jax.lax.axis_index("ring") + 1) % 4,)
        pl.semaphore_signal(pltpu.get_barrier_semaphore(), device_id=right)
        pltpu.async_remote_copy(x, y.at[0], sent, landed, right).wait()

    return pl.pallas_call(
        body,
        out_shape=jax.ShapeDtypeStruct((4, 8, 128), jnp.float32),
        in_specs=[ANY],
        out_specs=ANY,
        scratch_shapes=[pltpu.SemaphoreType.DMA] * 2,
        compiler_params=pltpu.CompilerParams(collective_id=0),
    )(x)


def calls(stablehlo):
    """Each launch without its config and names: layouts, aliases and types."""
    found = re.findall(r"@tpu_custom_call.*?(operand_layouts.*?)(?: loc\(.*)?$", stablehlo, re.M)
    return [re.sub("[()]", "", call).replace("<[0]>", "<0>") for call in found]


def test_ring_through_the_loader_equals_pallas(tmp_path):
    kernel, text = loaded(tmp_path, "examples/tpu/all_gather.tes")
    theirs = lower(sharded(pallas_ring), *kernel.inputs)
    for ours in (text, lower(kernel, *kernel.inputs), lower(sharded(kernel), *kernel.inputs)):
        assert without_bodies(ours) == without_bodies(theirs)
        assert calls(ours) == calls(theirs)
        assert steps.bodies(ours) == steps.bodies(text)
        assert "mhlo.num_partitions = 4" in ours


@pytest.mark.parametrize(
    "source", ["examples/tpu/prefetch.tes", f"{KERNELS}/smem_async_copy.tes", f"{KERNELS}/mesh.tes"]
)
def test_loader_keeps_the_program(source, tmp_path):
    kernel, text = loaded(tmp_path, source)
    lowered = lower(kernel, *kernel.inputs)
    assert steps.configs(lowered) == steps.configs(text)
    assert calls(lowered) == calls(text)
    assert lowered.count("@AllocateBuffer") == text.count("@AllocateBuffer")


@pytest.mark.parametrize("space", ["VMEM", "SMEM"])
def test_vmap_keeps_the_colors(space, tmp_path):
    kernel, text = loaded(tmp_path, f"{KERNELS}/copy.tes", FROM=space, TO="VMEM")
    batch = jax.ShapeDtypeStruct((4, 8, 128), jnp.float32)
    assert jax.eval_shape(jax.vmap(kernel), batch).shape == batch.shape
    assert steps.configs(lower(jax.vmap(kernel), batch)) == steps.configs(text)


def test_loader_refuses_other_arrays_and_meshes(tmp_path):
    kernel, _ = loaded(tmp_path, "examples/tpu/all_gather.tes", D=2)
    with pytest.raises(TypeError, match=r"float32\[8, 128\], and must be float32\[16, 128\]"):
        lower(kernel, BLOCK)
    with pytest.raises(ValueError, match=r"proved for 2 devices.* has 4"):
        lower(sharded(kernel), jax.ShapeDtypeStruct((32, 128), jnp.float32))


def test_loader_checks_the_package(tmp_path):
    path = steps.compile_to(tmp_path / "k", f"{KERNELS}/copy.tes", "tpu_v5e")
    manifest = {
        "format": 1,
        "kernels": [{"name": path.stem, "target": "tpu_v5e", "directory": "k"}],
        "files": {f"k/{path.name}": {"sha256": hashlib.sha256(path.read_bytes()).hexdigest()}},
    }
    (tmp_path / "manifest.json").write_text(json.dumps(manifest))
    assert tessera_jax.load(tmp_path, path.stem, "tpu_v5e").inputs == [BLOCK]
    with pytest.raises(tessera_jax.PackageError, match="are: copy for tpu_v5e"):
        tessera_jax.load(tmp_path, path.stem, "tpu_v4")
    path.write_text(path.read_text() + " ")
    with pytest.raises(tessera_jax.PackageError, match="damaged"):
        tessera_jax.load(tmp_path, path.stem, "tpu_v5e")
    (tmp_path / "manifest.json").write_text(json.dumps(manifest | {"format": 2}))
    with pytest.raises(tessera_jax.PackageError, match="format 2"):
        tessera_jax.load(tmp_path, path.stem, "tpu_v5e")


def test_vmap_of_several_launches(tmp_path):
    kernel, text = loaded(tmp_path, "examples/tpu/prefetch.tes")
    x, w = kernel.inputs
    batch = jax.ShapeDtypeStruct((3, *x.shape), x.dtype)
    lowered = lower(jax.vmap(kernel, in_axes=(0, None)), batch, w)
    # One loop around the whole program: the copies in flight belong to one element of the batch.
    assert lowered.count("stablehlo.while") == 1
    assert steps.configs(lowered) == steps.configs(text)
