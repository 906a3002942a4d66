load("@rules_cc//cc:cc_binary.bzl", "cc_binary")
load("@rules_cc//cc:cc_library.bzl", "cc_library")
load("//tests/harness:c_test.bzl", "c_test")
load("//toolchain:c.bzl", "c_embed", "c_library")

c_library(
    name = "events",
    srcs = ["events.c"],
    hdrs = ["events.h"],
    visibility = [
        "//src/driver:__pkg__",
        "//src/machine:__subpackages__",
        "//tests:__subpackages__",
    ],
    deps = ["//src/base"],
)

c_library(
    name = "verify",
    srcs = glob(
        [
            "*.c",
            "*.h",
        ],
        exclude = [
            "*_test.c",
            "events.*",
            "sweep_tables.h",
            "verify.h",
        ],
    ),
    hdrs = ["verify.h"],
    visibility = [
        "//src/cli:__pkg__",
        "//src/driver:__pkg__",
        "//tests:__subpackages__",
    ],
    deps = [
        ":events",
        ":promela_prelude",
        ":timeline_style",
        "//src/base",
        "//third_party:jansson",
    ],
)

c_embed(
    name = "promela_prelude",
    srcs = ["promela_prelude.pml"],
)

c_embed(
    name = "timeline_style",
    srcs = ["timeline.css"],
)

_PAN_INCLUDES = ["generated/pan." + suffix for suffix in "bhmpt".elems()]

genrule(
    name = "pan_sources",
    srcs = ["sweep.pml"],
    outs = ["generated/pan.c"] + _PAN_INCLUDES,
    cmd = "$(location generate_pan.sh) $(location //third_party:spin) $< $(RULEDIR)/generated",
    tools = [
        "generate_pan.sh",
        "//third_party:spin",
    ],
)

cc_library(
    name = "pan_includes",
    textual_hdrs = ["sweep_tables.h"] + _PAN_INCLUDES,
)

# The reduced engine. SPIN wrote its code, so the project's warnings do not apply.
cc_binary(
    name = "pan",
    srcs = ["generated/pan.c"],
    copts = [
        "-O2",
        "-w",
    ],
    local_defines = [
        "NOBOUNDCHECK",
        "NOFAIR",
        "NOREDUCE",
        "SAFETY",
    ],
    visibility = ["//:__subpackages__"],
    deps = [":pan_includes"],
)

c_test(
    name = "cells_test",
    srcs = [
        "cells.h",
        "cells_test.c",
    ],
    deps = [
        ":verify",
        "//tests/verify:random_programs",
    ],
)
