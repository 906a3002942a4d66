load("@rules_tessera//rules:defs.bzl", "tessera_pytest")

SRCS = [
    "conftest.py",
    "copy_test.py",
]

tessera_pytest(
    name = "racy",
    srcs = SRCS,
    args = ["-k=early"],
    targets = ["tpu_v5e"],
)

tessera_pytest(
    name = "waived",
    srcs = SRCS,
    data = ["chip.txt"],
    devices = 2,
    env = {"CHIP_FILE": "$(rootpath chip.txt)"},
    launches = 2,
    min_generation = 5,
    shard_count = 2,
    targets = [
        "tpu_v4",
        "tpu_v5e",
    ],
    waivers = "early.waivers",
)
