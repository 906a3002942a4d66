load("//rules:defs.bzl", "tessera_kernel", "tessera_package", "tessera_test")

package(default_visibility = ["//visibility:public"])

exports_files(glob(["*.tes"]))

TPUS = [
    "tpu_v5e",
    "tpu_v5p",
]

filegroup(
    name = "sources",
    srcs = glob([
        "*.py",
        "*.tes",
    ]),
)

[
    (
        tessera_kernel(
            name = ring,
            src = ring + ".tes",
            devices = 4,
            launches = 2,
            targets = TPUS,
        ),
        tessera_test(
            name = ring + "_test",
            atol = 1e-5,
            kernel = ring,
            reference = "references.py",
            reference_function = ring,
        ),
    )
    for ring in [
        "all_gather",
        "all_reduce",
        "reduce_scatter",
    ]
]

tessera_kernel(
    name = "flash_attention",
    src = "flash_attention.tes",
    targets = TPUS,
)

tessera_test(
    name = "flash_attention_test",
    atol = 0.02,
    kernel = ":flash_attention",
    params = {
        "HEADS": "3",
        "LENGTH": "512",
    },
    reference = "references.py",
    reference_function = "flash_attention",
)

[
    (
        tessera_kernel(
            name = example,
            src = example + ".tes",
            targets = TPUS,
        ),
        tessera_test(
            name = example + "_test",
            atol = 1e-5,
            kernel = example,
            reference = "references.py",
            reference_function = example,
        ),
    )
    for example in [
        "prefetch",
        "two_core_sum",
    ]
]

# Its precondition stands in for inputs: it is proved for all that are valid, and tested on some.
tessera_kernel(
    name = "paged_attention",
    src = "paged_attention.tes",
    strict = True,
    sweep = {
        "PAGES": [
            "1",
            "3",
        ],
        "SEQUENCES": [
            "1",
            "2",
        ],
    },
    targets = ["tpu_v5e"],
)

tessera_test(
    name = "paged_attention_test",
    atol = 1e-4,
    kernel = ":paged_attention",
    reference = "references.py",
    reference_function = "paged_attention",
    seeds = 4,
)

# Its addresses come from the ids, so the proof needs some.
tessera_kernel(
    name = "embedding",
    src = "embedding.tes",
    input_generator = "embedding_inputs.py",
    input_seeds = 1,
    targets = [
        "tpu_7x",
        "tpu_v5p",
        "tpu_v6e",
    ],
)

tessera_test(
    name = "embedding_test",
    atol = 0,
    generator = "embedding_inputs.py",
    kernel = ":embedding",
    reference = "references.py",
    reference_function = "embedding",
    rtol = 0,
    sparse_core = True,
)

tessera_package(
    name = "embedding_release",
    kernels = [":embedding"],
    tests = [":embedding_test"],
)
