load("//rules:defs.bzl", "tessera_kernel", "tessera_test")
load("//tests/harness:py_test.bzl", "jax_test")

# Each test runs on the pinned JAX, and in the slow tier on the newest.
[
    jax_test(
        name = name + suffix + "_test",
        srcs = [name + "_test.py"],
        data = [
            "exported.py",
            "format1.tsx",
            "format1_alone.tsx",
            "format2.tsx",
            "format2_requires.tsx",
            "walk.py",
            "//src/python",
            "//tests/corpus",
        ] + glob(["modules/*.mlir"]),
        env = {"JAX_NUM_CPU_DEVICES": "4"},
        imports = ["src/python"],
        python = python,
        shard_count = 3 if name == "control_flow" else 1,
        tags = tags,
    )
    for suffix, python, tags, names in [
        (
            "",
            "//third_party:python",
            [],
            [
                "control_flow",
                "controls",
                "files",
                "fuzz",
                "marks",
                "programs",
                "requires",
                "shipped",
                "unmodelled",
                "unwritten",
                "verdicts",
            ],
        ),
        (
            "_newest_jax",
            "@tessera_jax_newest//:python",
            [
                "manual",
                "slow",
            ],
            [
                "control_flow",
                "controls",
                "marks",
                "newer_features",
                "programs",
                "requires",
                "shipped",
                "unmodelled",
                "unwritten",
                "verdicts",
            ],
        ),
    ]
    for name in names
]

# The rules take Mosaic, and StableHLO that launches it, as sources.
genrule(
    name = "stablehlo",
    srcs = [":mosaic"],
    outs = ["launch.mlir"],
    cmd = "for file in $(SRCS); do case $$file in */mosaic.mlir) cp $$file $@ ;; esac; done",
)

tessera_kernel(
    name = "mosaic",
    src = "modules/matmul.mlir",
    targets = ["tpu_v5e"],
)

tessera_kernel(
    name = "launch",
    src = ":launch.mlir",
    targets = ["tpu_v5e"],
)

tessera_test(
    name = "launch_test",
    kernel = ":launch",
    reference = "//examples:references.py",
    reference_function = "matmul",
    rtol = "1e-4",
)

exports_files([
    "format1.tsx",
    "format2_requires.tsx",
])
