"""The table of chips: the one source for the compiler (see chip.h) and the rules."""

_KIB = 1024
_MIB = 1024 * _KIB

def _tpu(device_kind, generation, cores, vmem_mib, sparse_cores = 0):
    return struct(
        family = "tpu",
        device_kind = device_kind,
        generation = generation,
        cores = cores,
        vmem_bytes = vmem_mib * _MIB,
        smem_bytes = _MIB,
        sparse_cores = sparse_cores,
        sparse_subcores = 16 if sparse_cores else 0,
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
        sparse_cores = 0,
        sparse_subcores = 0,
        shared_bytes = 227 * _KIB,
        multiprocessors = multiprocessors,
    )

CHIPS = {
    "tpu_v4": _tpu("TPU v4", 4, cores = 2, vmem_mib = 16),
    "tpu_v5e": _tpu("TPU v5 lite", 5, cores = 1, vmem_mib = 128),
    "tpu_v5p": _tpu("TPU v5p", 5, cores = 2, vmem_mib = 64, sparse_cores = 4),
    "tpu_v6e": _tpu("TPU v6 lite", 6, cores = 1, vmem_mib = 128, sparse_cores = 2),
    # Each of its two cores is a device of its own.
    "tpu_7x": _tpu("TPU7x", 7, cores = 1, vmem_mib = 64, sparse_cores = 2),
    "gpu_h100": _hopper("NVIDIA H100", multiprocessors = 132),
}

def _c_row(name, chip):
    fields = {field: json.encode(getattr(chip, field)) for field in dir(chip) if field[:3] != "to_"}
    fields.update(name = json.encode(name), family = "TES_FAMILY_" + chip.family.upper())
    return "{%s},\n" % ", ".join([".%s = %s" % field for field in fields.items()])

def _chip_rows_impl(ctx):
    ctx.actions.write(ctx.outputs.out, "".join([_c_row(*row) for row in CHIPS.items()]))

chip_rows = rule(
    implementation = _chip_rows_impl,
    doc = "Writes the table as initialisers of `tes_chip_t`.",
    attrs = {"out": attr.output(doc = "The file to write.", mandatory = True)},
)
