"""A googletest test written in C; see test.h."""

load("@rules_cc//cc:cc_test.bzl", "cc_test")
load("//toolchain:c.bzl", "project_copts")

def c_test(name, srcs, deps = [], copts = [], size = "small", timeout = "moderate", **kwargs):
    """A cc_test with the project's flags. It runs in the root of its runfiles."""
    cc_test(
        name = name,
        srcs = srcs,
        copts = project_copts(srcs) + copts,
        linkstatic = True,
        size = size,
        timeout = timeout,
        deps = deps + [Label("//tests/harness:test")],
        **kwargs
    )
