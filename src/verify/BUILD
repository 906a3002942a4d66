load("@rules_cc//cc:cc_binary.bzl", "cc_binary")
load("@rules_cc//cc:cc_library.bzl", "cc_library")
load("//tests/harness:c_test.bzl", "c_test")
load("//toolchain:c.bzl", "c_embed", "c_library")

# The options and calls of verify.h, for the parts below it.
c_library(
    name = "interface",
    hdrs = [
        "input_scope.h",
        "verify.h",
    ],
    deps = ["//src/trace"],
)

# A trace as threads of actions, and the orderings that must hold among them.
c_library(
    name = "model",
    srcs = glob(
        ["model/*.c"],
        exclude = ["model/*_test.c"],
    ),
    hdrs = glob(["model/*.h"]),
    deps = ["//src/trace"],
)

# The two ways in which SPIN searches a model.
c_library(
    name = "engines",
    srcs = glob(["engines/*.c"]) + ["engines/tables.h"],
    hdrs = [
        "engines/engine.h",
        "engines/promela.h",
    ],
    deps = [
        ":interface",
        ":model",
        ":promela_prelude",
    ],
)

# What a search found, as places and a schedule.
c_library(
    name = "explain",
    srcs = glob(["explain/*.c"]),
    hdrs = glob(["explain/*.h"]),
    deps = [":engines"],
)

c_library(
    name = "verify",
    srcs = glob(
        [
            "*.c",
            "*.h",
            "parts/*.c",
            "parts/*.h",
            "report/*.c",
            "report/*.h",
        ],
        exclude = [
            "verify.h",
        ],
    ),
    hdrs = ["verify.h"],
    linkopts = ["-pthread"],
    visibility = [
        "//src/cli:__pkg__",
        "//src/driver:__pkg__",
        "//tests:__subpackages__",
    ],
    deps = [
        ":engines",
        ":explain",
        ":model",
        ":timeline_style",
        "//src/base",
        "//src/trace",
        "//third_party:jansson",
    ],
)

c_embed(
    name = "promela_prelude",
    srcs = ["engines/promela_prelude.pml"],
)

c_embed(
    name = "timeline_style",
    srcs = ["report/timeline.css"],
)

_PAN_INCLUDES = ["generated/pan." + suffix for suffix in "bhmpt".elems()]

genrule(
    name = "pan_sources",
    srcs = ["engines/sweep.pml"],
    outs = ["generated/pan.c"] + _PAN_INCLUDES,
    cmd = "$(location engines/generate_pan.sh) $(location //third_party:spin) $< $(RULEDIR)/generated",
    tools = [
        "engines/generate_pan.sh",
        "//third_party:spin",
    ],
)

cc_library(
    name = "pan_includes",
    textual_hdrs = ["engines/sweep_tables.h"] + _PAN_INCLUDES,
)

_PAN_DEFINES = [
    "NOBOUNDCHECK",
    "NOFAIR",
    "NOREDUCE",
    "SAFETY",
]

# The reduced engine. SPIN wrote its code, so the project's warnings do not apply.
cc_binary(
    name = "pan",
    srcs = ["generated/pan.c"],
    copts = [
        "-O2",
        "-w",
    ],
    local_defines = _PAN_DEFINES,
    visibility = ["//:__subpackages__"],
    deps = [":pan_includes"],
)

# The same, but it tells of each standstill of its sweeps; see engines/sweep_tables.h.
cc_binary(
    name = "narrating_pan",
    testonly = True,
    srcs = ["generated/pan.c"],
    copts = [
        "-O0",
        "-w",
    ],
    local_defines = _PAN_DEFINES + ["TES_SWEEP_NARRATES"],
    visibility = ["//tests/verify:__pkg__"],
    deps = [":pan_includes"],
)

[
    c_test(
        name = name,
        srcs = ["model/%s.c" % name],
        deps = [
            ":model",
            "//tests/verify:random_programs",
        ],
    )
    for name in [
        "cells_test",
        "forced_test",
    ]
]
