"""The memory-space kernels as hardware tests, each behind the gate that it needs."""

load("//rules:defs.bzl", "tessera_kernel", "tessera_test")

filegroup(
    name = "sources",
    srcs = glob(["*.tes"]),
    visibility = ["//tests/tpu:__pkg__"],
)

# Name, source, reference, parameter sets, and the gates besides the generation.
TESTS = [
    (
        "input_space",
        "copy",
        "first",
        [(
            "FROM",
            [
                "VMEM",
                "SMEM",
                "HBM",
                "ANY",
            ],
        )],
        {},
    ),
    (
        "input_space_in_program",
        "copy_twice",
        "first",
        [(
            "FROM",
            [
                "VMEM",
                "SMEM",
                "HBM",
                "ANY",
            ],
        )],
        {},
    ),
    (
        "output_space",
        "copy",
        "first",
        [(
            "TO",
            [
                "VMEM",
                "SMEM",
                "HBM",
                "ANY",
                "HOST",
            ],
        )],
        {},
    ),
    ("two_outputs", "two_outputs", "twice", [], {}),
    (
        "far_references",
        "same_space",
        "first",
        [(
            "SPACE",
            [
                "HBM",
                "ANY",
            ],
        )],
        {},
    ),
    (
        "near_references",
        "same_space",
        "first",
        [(
            "SPACE",
            [
                "VMEM",
                "SMEM",
            ],
        )],
        {"megacore": False},
    ),
    (
        "smem_kernels",
        "smem_kernels",
        "count_to_eight",
        [],
        {"megacore": False},
    ),
    (
        "smem_async_copy",
        "smem_async_copy",
        "count_on_one_core",
        [],
        {"megacore": False},
    ),
    (
        "smem_async_copy_megacore",
        "smem_async_copy",
        "count_on_two_cores",
        [],
        {"megacore": True},
    ),
    ("host_update", "host_update", "update_first_half", [], {}),
    (
        "host_update_sparse",
        "host_update",
        "update_first_half",
        [(
            "SPARSE",
            ["true"],
        )],
        {"sparse_core": True},
    ),
    ("annotate", "annotate", "first", [], {}),
]

[
    (
        tessera_kernel(
            name = name,
            src = source + ".tes",
            targets = [
                "tpu_v5p",
                "tpu_v6e",
            ],
        ),
        tessera_test(
            name = name + "_test",
            kernel = name,
            megacore = gates.get("megacore"),
            min_generation = 5,
            param_sets = {value.lower(): {key: value} for key, values in sets for value in values} or {"": {}},
            reference = "references.py",
            reference_function = reference,
            sparse_core = gates.get("sparse_core", False),
        ),
    )
    for name, source, reference, sets, gates in TESTS
]
