load("@rules_tessera//rules:defs.bzl", "tessera_kernel", "tessera_package", "tessera_test")

tessera_kernel(
    name = "scale",
    src = "scale.tes",
    targets = [
        "tpu_v4",
        "tpu_v5e",
        "tpu_v5p",
    ],
    visibility = ["//visibility:public"],
    deps = ["factor.tes"],
)

tessera_kernel(
    name = "copy",
    src = "copy.tes",
    targets = ["tpu_v5e"],
    verify = False,
)

tessera_test(
    name = "copy_test",
    expected = ["x.npy"],
    inputs = ["x.npy"],
    kernel = ":copy",
)

tessera_package(
    name = "package",
    kernels = [
        ":copy",
        ":scale",
    ],
    tests = [":copy_test"],
)
