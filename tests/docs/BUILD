load("//tests/harness:py_test.bzl", "jax_test", "pytest_test")

# Each fails to build unless its bzl_library holds every file that its source loads.
[
    starlark_doc_extract(
        name = name,
        src = "//%s:%s.bzl" % (package, name),
        deps = ["//%s:%s" % (package, name)],
    )
    for package, name in [
        ("rules", "defs"),
        ("toolchain", "extensions"),
        ("toolchain", "repositories"),
    ]
]

pytest_test(
    name = "rules_test",
    size = "small",
    srcs = [
        "reference.py",
        "rules_test.py",
    ],
    data = [
        ":defs.textproto",
        ":extensions",
        ":repositories",
        "//docs:rules.md",
    ],
)

jax_test(
    name = "manual_test",
    srcs = ["manual_test.py"],
    data = [
        "//:CONTRIBUTING.md",
        "//:README.md",
        "//docs",
        "//examples:race.tes",
        "//src/ir:op_rows.inc",
        "//src/machine:ops/float.c",
        "//src/machine:tpu/sync.c",
        "//src/python",
        "//tests/harness:manual.py",
    ],
    imports = ["src/python"],
)

jax_test(
    name = "samples_test",
    srcs = ["samples_test.py"],
    data = [
        "//docs",
        "//examples:matmul.tes",
        "//src/emulator:libcuda.so.1",
        "//src/testing:reference_files",
    ],
)
