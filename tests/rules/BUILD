load("//rules:defs.bzl", "tessera_kernel", "tessera_package", "tessera_pytest", "tessera_test")
load("//tests/harness:py_test.bzl", "jax_test")

tessera_kernel(
    name = "waived",
    src = "//examples:race.tes",
    launches = 2,
    params = {"D": "3"},
    targets = ["tpu_v5e"],
    waivers = "race.waivers",
)

filegroup(
    name = "second_set",
    srcs = [
        "three.npy",
        "zero.npy",
    ],
)

tessera_kernel(
    name = "lookup",
    src = "lookup.tes",
    input_sets = [":second_set"],
    inputs = [
        # do not sort
        "zero.npy",
        "three.npy",
    ],
    targets = ["tpu_v5e"],
)

tessera_kernel(
    name = "steered",
    src = "steered.py",
    input_sets = ["zero.npy"],
    strict = True,
    sweep = {"rows": [
        "16",
        "24",
    ]},
    targets = ["tpu_v5e"],
)

tessera_kernel(
    name = "valid",
    src = "valid.tes",
    params = {"ROWS": "4"},
    sweep = {"ROWS": [
        "1",
        "4",
    ]},
    targets = ["tpu_v5e"],
)

tessera_kernel(
    name = "sampled",
    src = "valid.tes",
    params = {"ROWS": "100"},
    samples = 7,
    targets = ["tpu_v5e"],
    verify_args = ["--max-conflicts=0"],
)

tessera_kernel(
    name = "unproved",
    src = "valid.tes",
    targets = ["tpu_v5e"],
    verify = False,
)

tessera_pytest(
    name = "samples_test",
    size = "small",
    srcs = ["samples_test.py"],
    samples = 3,
    targets = ["tpu_v5e"],
)

tessera_package(
    name = "valid_package",
    kernels = [
        ":sampled",
        ":unproved",
        ":valid",
    ],
)

tessera_test(
    name = "steered_test",
    size = "small",
    inputs = ["three.npy"],
    kernel = ":steered",
    params = {"rows": 16},
    reference = "steered_reference.py",
)

tessera_package(
    name = "package",
    kernels = [
        ":lookup",
        ":steered",
    ],
    tests = [":steered_test"],
)

tessera_package(
    name = "ptx_package",
    kernels = ["//examples/hopper:transpose"],
    tests = ["//examples/hopper:transpose_test"],
)

filegroup(
    name = "proofs",
    srcs = [
        ":lookup",
        ":steered",
        ":valid",
        ":waived",
    ],
    output_group = "proofs",
)

jax_test(
    name = "proofs_test",
    size = "small",
    srcs = ["proofs_test.py"],
    data = [
        ":package",
        ":proofs",
        ":ptx_package",
        ":valid_package",
    ],
)
