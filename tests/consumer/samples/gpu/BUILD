load("@rules_cc//cc:cc_test.bzl", "cc_test")
load("@rules_tessera//rules:defs.bzl", "tessera_kernel", "tessera_package", "tessera_test")

tessera_kernel(
    name = "add",
    src = "add.tes",
    targets = ["gpu_h100"],
    verify = False,
)

tessera_test(
    name = "add_test",
    kernel = ":add",
    reference = "reference.py",
)

cc_test(
    name = "no_card_test",
    srcs = ["no_card.c"],
    env = {"CUDA_VISIBLE_DEVICES": ""},
    deps = [":add"],
)

tessera_package(
    name = "package",
    kernels = [":add"],
)
