load("@rules_tessera//rules:defs.bzl", "tessera_kernel", "tessera_test")

tessera_kernel(
    name = "add",
    src = "add.py",
    targets = ["tpu_v6e"],
    deps = ["body.py"],
)

tessera_test(
    name = "add_test",
    kernel = ":add",
    params = {"ROWS": 16},
    reference = "reference.py",
)
