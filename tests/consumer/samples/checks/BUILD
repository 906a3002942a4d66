load("@rules_tessera//rules:defs.bzl", "tessera_kernel", "tessera_matrix", "tessera_package", "tessera_test")

[
    tessera_test(
        name = name,
        kernel = "//tpu:scale",
        megacore = gate.get("megacore"),
        min_generation = gate.get("min_generation", 0),
        reference = "doubled.c",
        sparse_core = gate.get("sparse_core", False),
        targets = [
            "tpu_v4",
            "tpu_v5e",
            "tpu_v5p",
        ],
    )
    for name, gate in {
        "megacore": {"megacore": True},
        "newer": {"min_generation": 5},
        "one_core": {"megacore": False},
        "sparse": {"sparse_core": True},
    }.items()
]

tessera_test(
    name = "seeded",
    kernel = "//tpu:scale",
    param_sets = {
        "short": {"ROWS": 8},
        "tall": {"ROWS": 256},
    },
    reference = "references.py",
    reference_function = "doubled",
    seeds = 4,
    shard_count = 2,
    targets = ["tpu_v5e"],
)

tessera_test(
    name = "wrong",
    kernel = "//tpu:scale",
    reference = "references.py",
    reference_function = "wrong_in_a_corner",
    tags = ["manual"],
    targets = ["tpu_v5e"],
)

tessera_package(
    name = "package_with_wrong_test",
    kernels = ["//tpu:scale"],
    tags = ["manual"],
    tests = [":wrong"],
)

tessera_kernel(
    name = "lookup",
    src = "lookup.tes",
    input_generator = "indices.py",
    input_seeds = 6,
    targets = ["tpu_v5e"],
)

tessera_test(
    name = "lookup_test",
    generator = "indices.py",
    kernel = ":lookup",
    reference = "indices.py",
    seeds = 2,
)

tessera_kernel(
    name = "wild_lookup",
    src = "lookup.tes",
    input_generator = "wild_indices.py",
    input_seeds = 16,
    tags = ["manual"],
    targets = ["tpu_v5e"],
)

tessera_matrix(name = "matrix")
