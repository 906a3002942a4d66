"""A mock of the TPU compiler, for machines that cannot install libtpu.

It takes the real StableHLO, and dumps files in libtpu's form, with the real source locations of the
Mosaic ops. Its schedule is its own invention: a bundle for each op, and more for a product. So it
tests how Tessera calls the compiler and ties a schedule to the machine's counts, and nothing about
the speed of a kernel. libtpu_test.py holds the same to the real compiler.

    MOCK_LIBTPU_LOG      a file that gets its topology and its environment, as JSON
    MOCK_LIBTPU_UNROLLS  it makes so many copies of the body of each loop that has no loop inside
    MOCK_LIBTPU_FAULT    "dies", "does not load", "dumps nothing", "dumps no addresses" or
                         "dumps another form"
"""

import base64
import json
import math
import os
import re
import signal
import types
from pathlib import Path

VERSION = "0.0.0+mock"
VMEM_LIMIT = 32 << 20
DEVICES_PER_CHIP = {"tpu7x": 2}


def install(folder):
    """Gives a Python that has `folder` on its path a libtpu."""
    info = Path(folder) / "libtpu-0.0.0.dist-info"
    info.mkdir(parents=True)
    (info / "METADATA").write_text(f"Metadata-Version: 2.1\nName: libtpu\nVersion: {VERSION}\n")
    (Path(folder) / "mock_libtpu.py").write_text(Path(__file__).read_text())
    (Path(folder) / "sitecustomize.py").write_text(
        "import sys\nif 'tessera._libtpu' in sys.orig_argv:\n"
        "    import mock_libtpu\n    mock_libtpu.patch_jax()\n"
    )


def patch_jax():
    from jax.experimental import topologies

    topologies.get_topology_desc = describe_topology


def has_fault(name):
    return os.environ.get("MOCK_LIBTPU_FAULT") == name


class Device:
    def __init__(self, number):
        self.id, self.process_index = number, 0
        self.client = types.SimpleNamespace(compile=compile_program)


def describe_topology(name, platform, **options):
    if has_fault("does not load"):
        raise RuntimeError("Unable to initialize backend 'tpu'")
    if log := os.environ.get("MOCK_LIBTPU_LOG"):
        seen = {"topology": name, "platform": platform, "options": options, "env": dict(os.environ)}
        Path(log).write_text(json.dumps(seen))
    generation, sides = name.split(":")
    count = math.prod(map(int, sides.split("x"))) * DEVICES_PER_CHIP.get(generation, 1)
    return types.SimpleNamespace(devices=[Device(i) for i in range(count)])


def inside(op):
    return [inner.operation for region in op.regions for block in region for inner in block]


def walk(op):
    yield op
    for inner in inside(op):
        yield from walk(inner)


def name_of(op):
    return op.name.removeprefix("stable_mosaic.")


def comment(op):
    found = re.search(r'"[^"]*":\d+:\d+( to \d*:\d+)?', str(op.location))
    return f"/* loc({found[0] if found else 'unknown'}) */"


def dims(value):
    return [int(size) for size in re.findall(r"(\d+)x", str(value.type).split(",")[0])]


def vmem_bytes(value):
    found = re.search(r"[a-z](\d+), #tpu.memory_space<vmem>", str(value.type))
    return math.prod(dims(value)) * int(found[1]) // 8 if found else 0


def refuse(message):
    import jax

    raise jax.errors.JaxRuntimeError(message)


class Schedule:
    def __init__(self):
        self.bundles = []

    def add(self, text):
        self.bundles.append(f"%{len(self.bundles)} = {text}")

    def skippable(self, ops, place=""):
        jump = len(self.bundles)
        self.add("")
        self.block(ops)
        self.bundles[jump] += (
            f"sbr.rel (%p1) {place} target bundleno = {len(self.bundles)}, region = 1"
        )

    def loop(self, emit_body):
        first = len(self.bundles)
        emit_body()
        self.add(f"sbr.rel (!%p2) target bundleno = {first} ({first:#x}), region = 2")

    def block(self, ops):
        for op in ops:
            self.op(op)

    def op(self, op):
        name = name_of(op)
        if name == "tpu.strided_load" and dims(op.operands[0])[-1] != 128:
            refuse(
                "INTERNAL: Mosaic failed to compile TPU kernel: The last dim size is not 128 in "
                f"original base memref\n\nat location: {op.location}\n\nThe operation:"
            )
        if name in ("scf.for", "scf.while"):
            is_innermost = not any(name_of(each) == "scf.for" for each in list(walk(op))[1:])
            if is_innermost and "MOCK_LIBTPU_UNROLLS" in os.environ:
                self.block(inside(op) * int(os.environ["MOCK_LIBTPU_UNROLLS"]))
            else:
                self.loop(lambda: self.block(inside(op)))
        elif name == "scf.if":
            for arm in [[each.operation for each in block] for r in op.regions for block in r]:
                if len(arm) > 3:
                    self.skippable(arm, comment(op))
                else:  # predicated
                    self.block(arm)
        elif name == "tpu.matmul":
            work = math.prod(dims(op.operands[0])) * dims(op.results[0])[-1]
            for _ in range(max(1, work // (4 * 128 * 128))):
                self.add(f"vmatmul.mubr.bf16.gmra.mxu0 %v1 {comment(op)}")
            self.add("vst [vmem:[#allocation9_spill] sm:$0xff] /*vst_source=*/%v2")
            self.add("vld [vmem:[#allocation9_spill] sm:$0xff]")
        elif op.regions:
            self.block(inside(op))
        elif name == "tpu.vector_store":
            self.add(
                f"vst [vmem:[#allocation2]] {comment(op)}  ;;  sst [smem:[#allocation8_spill]]"
            )
        elif name not in ("arith.constant", "scf.yield"):
            self.add(f"vop /* {name},\nover two lines */ {comment(op)}")

    def text(self):
        if has_fault("dumps another form"):
            return "\n".join(self.bundles)
        lines = [
            f"{hex(i) if i else 0:>6}   : > {{ {text} }}" for i, text in enumerate(self.bundles)
        ]
        return "\n".join(["= control target key start", "LB: loop body", "", *lines, ""])


def compile_kernel(call, config):
    """The texts of its three dumps."""
    from jaxlib.mlir import ir

    module = ir.Module.parse(base64.b64decode(config["custom_call_config"]["body"]))
    function = inside(module.operation)[0]
    schedule = Schedule()
    for value in [*call.operands, *call.results]:
        shape = ",".join(map(str, dims(value)))
        schedule.add(f"inlined_call_operand.hbm [shape: f32[{shape}], index: 0, shape index: {{}}]")
    has_grid = "iteration_bounds" in function.attributes
    if has_grid and math.prod(function.attributes["iteration_bounds"]) > 1:
        schedule.loop(lambda: schedule.skippable(inside(function)))
    else:
        schedule.block(inside(function))
    allocations = [op.results[0] for op in walk(function) if name_of(op) == "memref.alloca"]
    addresses, end = ["#allocation0 [space=smem, size = 0x7000000, offset = 0]"], 0
    for size in filter(
        None, map(vmem_bytes, [*function.regions[0].blocks[0].arguments, *allocations])
    ):
        addresses.append(
            f"#allocation2 [space=vmem, size = {size:#x}, offset = {end and hex(end)}]"
        )
        end += size
    if end > VMEM_LIMIT:
        refuse(f"RESOURCE_EXHAUSTED: Scoped allocation with size {end} exceeded scoped vmem limit")
    return {
        "70-packed-bundles-post-ra": schedule.text(),
        "69-schedule-analysis_packed-bundles-post-ra": "Schedule analysis:",
        "76-post-delay-converter": ""
        if has_fault("dumps no addresses")
        else "\n".join(addresses[::-1]),
        "78-schedule-analysis_final_bundles": 'custom_call_target="tpu_custom_call"',
    }


def compile_program(module, devices, options):
    from jax._src.lib import tpu

    if has_fault("dies"):
        os.kill(os.getpid(), signal.SIGKILL)
    stated = re.search(r"mhlo.num_partitions = (\d+)", str(module))
    assert len(devices) == options.num_partitions == (int(stated[1]) if stated else 1)
    tpu.register_dialect(module.context)
    folder = Path(re.search(r"--xla_jf_dump_to=(\S+)", os.environ["LIBTPU_INIT_ARGS"])[1])
    (folder / "1-TLP-78-schedule-analysis_final_bundles.txt").write_text("tpu_custom_call")
    (folder / "2-fusion.1-78-schedule-analysis_final_bundles.txt").write_text("kLoop")
    calls = [op for op in walk(module.operation) if op.name == "stablehlo.custom_call"]
    for i, call in enumerate(calls):
        if call.attributes["call_target_name"].value != "tpu_custom_call":
            continue
        config = json.loads(call.attributes["backend_config"].value)
        is_sparse = "SPARSECORE" in config.get("device_type", "")
        if is_sparse or has_fault("dumps nothing"):
            continue
        for name, text in compile_kernel(call, config).items():
            (folder / f"{1000 + i}-custom-call.{i}-{name}.txt").write_text(text)
