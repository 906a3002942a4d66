"""The TPU compiler builds, for real topologies, what Tessera lets through."""

import random

import jax
import pytest

from src.runtime import tessera_jax
from tests.tpu import cases, real_compiler, steps


@cases.each_case()
def test_case(case, target, tmp_path):
    path = steps.compile_to(tmp_path, case.source, target, case.params)
    assert real_compiler.compile_text(path.read_text(), target)


@pytest.mark.parametrize("source", ["matmul", "tpu/flash_attention"])
def test_default_size(source, tmp_path):
    path = steps.compile_to(tmp_path, f"examples/{source}.tes", "tpu_v4")
    assert real_compiler.compile_text(path.read_text(), "tpu_v4")


@pytest.mark.parametrize("target", cases.SPARSE)
def test_default_size_on_vector_subcores(target, tmp_path):
    path = steps.compile_to(tmp_path, "examples/tpu/embedding.tes", target)
    assert real_compiler.compile_text(path.read_text(), target)


def compile_source(directory, source, target):
    path = steps.compile_to(directory, steps.write(directory, source), target)
    return real_compiler.compile_text(path.read_text(), target)


def large_kernel(directory):
    source = """kernel k(x: f32[10000, 1024]) -> (y: f32[10000, 1024]) {
      scratch v: f32[10000, 1024]; sync_copy(x, v); sync_copy(v, y)
    }"""
    return steps.compile_to(directory, steps.write(directory, source), "tpu_v5e").read_text()


def test_vmem_above_the_default_limit(tmp_path):
    assert real_compiler.compile_text(large_kernel(tmp_path), "tpu_v5e")


def test_the_compiler_can_refuse(tmp_path):
    with pytest.raises(jax.errors.JaxRuntimeError, match="vmem"):
        real_compiler.compile_text(large_kernel(tmp_path), "tpu_v4")


@pytest.mark.parametrize("name", ["all_gather", "embedding", "prefetch", "two_core_sum"])
def test_through_the_loader(name, tmp_path):
    path = steps.compile_to(tmp_path, f"examples/tpu/{name}.tes", "tpu_v5p")
    kernel = tessera_jax.load_compiled(path.with_suffix(".json"))
    devices = real_compiler.devices("tpu_v5p")[: 4 if kernel.mesh_shape else 1]
    mesh = jax.sharding.Mesh(devices, ("d0",))
    sharding = jax.sharding.NamedSharding(mesh, jax.sharding.PartitionSpec("d0"))
    function = jax.jit(lambda *arrays: kernel(*arrays, devices=devices), in_shardings=sharding)
    assert "tpu_custom_call" in function.lower(*kernel.inputs).compile().as_text()


ANY_TYPE = (
    "a+b a*b a/b -a abs(a) min(a,b) max(a,b) where(a<b,b,a) transpose(a) T(f32(a)+1.0) T(u32(a)+1) "
    "T((a<b)==(a>b)) T(any(a<b,1)) a[0:1] a[3,5] concat([a[0:64],b[0:64]],0) T(iota(i32[128],0)) "
    "T(n[0])*T(n[1]) min(T(n[0]),T(n[1]))"
)
REDUCTIONS = " reduce_sum(a,0) reduce_max(a,1) reduce_min(a)"
FLOATS = (
    " exp(a) log(a) rsqrt(a) tanh(a) floor(a) pow(a,b) sqrt(T(n[0])) T(dot(a,b,transpose_a=true))"
)
INTEGERS = " a%b a&b a<<b a>>b ~a"
EXPRESSIONS = {
    "f32": ANY_TYPE + REDUCTIONS + FLOATS,
    "bf16": ANY_TYPE + REDUCTIONS + FLOATS,
    "f8e4m3fn": ANY_TYPE + FLOATS,
    "u32": ANY_TYPE + REDUCTIONS + INTEGERS,
    "i16": ANY_TYPE + REDUCTIONS + INTEGERS,
    "u8": ANY_TYPE + INTEGERS,
    "i4": ANY_TYPE + INTEGERS,
}


@pytest.mark.parametrize("dtype", EXPRESSIONS)
def test_arithmetic(dtype, tmp_path):
    expressions = EXPRESSIONS[dtype].split()
    stores = "\n".join(f"y[{i}] = {expression}" for i, expression in enumerate(expressions))
    source = f"""let T = {dtype}
    kernel k(x: T[2, 128, 128] in VMEM, n: i32[2] in SMEM)
        -> (y: T[{len(expressions)}, 128, 128] in VMEM) {{
      let a, b = [load(x[0]), load(x[1])]
      {stores}
    }}"""
    assert compile_source(tmp_path, source, "tpu_v5e")


def random_cut(pick, extent, offsets, sizes):
    if pick.random() < 0.3:
        return ":", extent
    size = pick.choice([size for size in sizes if size <= extent])
    offset = pick.choice([o for o in offsets if o + size <= extent] + [extent - size])
    return f"{'n[0] * ' if offset and pick.random() < 0.4 else ''}{offset} +: {size}", size


def random_access(pick):
    dtype = pick.choice(["f32", "f32", "bf16", "i8"])
    rows, columns = pick.choice([4, 20, 64, 64]), pick.choice([64, 128, 200, 256, 512])
    down, height = random_cut(pick, rows, [0, 1, 2, 3, 4, 8, 16], [1, 2, 3, 4, 6, 8, 12, 16])
    across, width = random_cut(pick, columns, [0, 64, 128, 128], [64, 72, 128, 128, 256])
    body = pick.choice(
        [
            f"sync_copy(x[{down}, {across}], part)",
            f"sync_copy(part, whole[{down}, {across}])",
            f"pipeline i in 2 (a = x[{down}, {across}]) {{ part[...] = a }}",
            f"part[...] = whole[{down}, {across}]",
            f"whole[{down}, {across}] = part",
        ]
    )
    return f"""let Whole = {dtype}[{rows}, {columns}]; let Part = {dtype}[{height}, {width}]
    kernel k(x: Whole, p: Part, n: i32[1] in SMEM) -> (y: Whole, z: Part) {{
      scratch whole: Whole, part: Part
      sync_copy([x, p], [whole, part]); {body}; sync_copy([whole, part], [y, z])
    }}"""


def test_what_passes_the_alignment_checks_compiles(tmp_path):
    compiled = 0
    for seed in range(120):
        pick = random.Random(seed)
        source, target = random_access(pick), pick.choice(cases.ALL)
        result = steps.try_compile(tmp_path, steps.write(tmp_path, source), target)
        if result.returncode == 0:
            print(source)
            assert real_compiler.compile_text((tmp_path / "kernel.mlir").read_text(), target)
            compiled += 1
        else:
            assert "misaligned" in result.stderr
    assert 40 < compiled < 110
