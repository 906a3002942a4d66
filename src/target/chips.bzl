"""The table of chips: the one source for the compiler (see chip.h) and the rules."""

_KIB = 1024
_MIB = 1024 * _KIB

def _device(memory_bytes, devices_per_chip = 1, torus_rank = 3):
    """What only JAX's devices tell: `bytes_limit`, and how they lie in a slice."""
    return {
        "memory_bytes": memory_bytes,
        "devices_per_chip": devices_per_chip,
        "torus_rank": torus_rank,
    }

def _tpu(device_kind, generation, cores, vmem_mib, clock_mhz, hbm_gb_per_second, sparse_cores = 0, sparse_lanes = 0, sparse_vmem_kib = 0):
    return struct(
        family = "tpu",
        device_kind = device_kind,
        generation = generation,
        cores = cores,
        vmem_bytes = vmem_mib * _MIB,
        smem_bytes = _MIB,
        clock_mhz = clock_mhz,
        hbm_gb_per_second = hbm_gb_per_second,
        sparse_cores = sparse_cores,
        sparse_subcores = 16 if sparse_cores else 0,
        sparse_lanes = sparse_lanes,
        sparse_vmem_bytes = sparse_vmem_kib * _KIB,
        shared_bytes = 0,
        multiprocessors = 0,
    )

def _hopper(device_kind, multiprocessors):
    return struct(
        family = "hopper",
        device_kind = device_kind,
        generation = 90,
        cores = 1,
        vmem_bytes = 0,
        smem_bytes = 0,
        clock_mhz = 0,
        hbm_gb_per_second = 0,
        sparse_cores = 0,
        sparse_subcores = 0,
        sparse_lanes = 0,
        sparse_vmem_bytes = 0,
        shared_bytes = 227 * _KIB,
        multiprocessors = multiprocessors,
    )

# HBM's rates are those of JAX's tpu_info.py. Each clock is the one at which the chip's MXUs reach the
# peak that it gives.
CHIPS = {
    "tpu_v4": _tpu("TPU v4", 4, cores = 2, vmem_mib = 16, clock_mhz = 1050, hbm_gb_per_second = 1230),
    "tpu_v5e": _tpu("TPU v5 lite", 5, cores = 1, vmem_mib = 128, clock_mhz = 1500, hbm_gb_per_second = 820),
    # JAX also knows the name "TPU v5p", but its `is_device_tpu(5, "p")` and logs from the chip have this.
    "tpu_v5p": _tpu("TPU v5", 5, cores = 2, vmem_mib = 64, clock_mhz = 1750, hbm_gb_per_second = 2460, sparse_cores = 4, sparse_lanes = 8, sparse_vmem_kib = 512),
    "tpu_v6e": _tpu("TPU v6 lite", 6, cores = 1, vmem_mib = 128, clock_mhz = 1750, hbm_gb_per_second = 1640, sparse_cores = 2, sparse_lanes = 8, sparse_vmem_kib = 256),
    # Each of its two cores is a device of its own.
    "tpu_7x": _tpu("TPU7x", 7, cores = 1, vmem_mib = 64, clock_mhz = 2200, hbm_gb_per_second = 3700, sparse_cores = 2, sparse_lanes = 16, sparse_vmem_kib = 512),
    "gpu_h100": _hopper("NVIDIA H100", multiprocessors = 132),
}

# None of this was held to libtpu. A chip's devices are as in JAX's tpu_info.py, and the ranks as in
# the mock slices of its mesh_utils_test.py and in published lists of `jax.devices()`. The memory is
# what a program may use, which is less than the chip has and differs a little between releases.
_DEVICES = {
    # `memory_stats()` as a v4's user published it. XLA's errors round it to 30.75G.
    "tpu_v4": _device(33014398976),
    # `memory_stats()` in published notebooks, 15.75G.
    "tpu_v5e": _device(16909332480, torus_rank = 2),
    # XLA's published errors, "of 95.74G hbm", so only these digits are sure.
    "tpu_v5p": _device(9574 * 1024 * _MIB // 100 // _MIB * _MIB),
    # The limit that vllm-project/tpu-inference assumes. XLA's errors on a v6e round it to 31.25G.
    "tpu_v6e": _device(33550237184, torus_rank = 2),
    # A published probe of a 2x2x1 slice, which also lists its `coords` and `core_on_chip`.
    "tpu_7x": _device(101724450816, devices_per_chip = 2),
    # The SXM card, as its driver names it. The memory is its nominal 80 GiB.
    "gpu_h100": {"memory_bytes": 80 * 1024 * _MIB, "device_name": "NVIDIA H100 80GB HBM3", "capability": [9, 0]},
}

def _json_row(name, chip):
    row = dict(name = name, family = chip.family, device_kind = chip.device_kind, cores = chip.cores)
    row.update(_DEVICES[name])
    if chip.family != "tpu":
        row.update(multiprocessors = chip.multiprocessors, shared_bytes = chip.shared_bytes)
    text = ", ".join(['"%s": %s' % (key, json.encode(value)) for key, value in row.items()])
    return json.encode("{%s}" % text) + ",\n"

def _c_row(name, chip):
    fields = {field: json.encode(getattr(chip, field)) for field in dir(chip) if field[:3] != "to_"}
    fields.update(name = json.encode(name), family = "TES_FAMILY_" + chip.family.upper())
    return "{%s},\n" % ", ".join([".%s = %s" % field for field in fields.items()])

def _chip_rows_impl(ctx):
    ctx.actions.write(ctx.outputs.out, "".join([_c_row(*row) for row in CHIPS.items()]))
    ctx.actions.write(ctx.outputs.json_out, "".join([_json_row(*row) for row in CHIPS.items()]))

chip_rows = rule(
    implementation = _chip_rows_impl,
    doc = "Writes the table as initialisers of `tes_chip_t`, and as C strings of JSON.",
    attrs = {
        "json_out": attr.output(doc = "The file of strings.", mandatory = True),
        "out": attr.output(doc = "The file of initialisers.", mandatory = True),
    },
)
