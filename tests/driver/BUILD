load("//tests/harness:c_test.bzl", "c_test")
load("//toolchain:c.bzl", "c_embed")

c_embed(
    name = "programs",
    testonly = True,
    srcs = ["picked_row.tsx"],
)

# It has no Python, no .npy reader and no file but the verifier's engine.
c_test(
    name = "in_memory_test",
    srcs = ["in_memory_test.c"],
    data = ["//src/verify:pan"],
    env = {"ENGINE": "$(rootpath //src/verify:pan)"},
    deps = [
        ":programs",
        "//src/driver",
    ],
)
