"""One test of a plan: a kernel, a parameter set and a target, on the simulator or on the chip.

Bazel skips a test whose `target_compatible_with` names a constraint that the platform lacks. Only
the plan knows whether a test can run, and only at analysis. So each test names a target of its own,
which passes for one of two constraints: one that every platform has, or one that none has.
"""

load(":providers.bzl", "TesseraTestInfo")

visibility("//rules/...")

def _tessera_test_impl(ctx):
    test = ctx.attr.plan[TesseraTestInfo].tests[ctx.label.name]
    script = ctx.actions.declare_file(ctx.label.name + ".sh")
    ctx.actions.write(script, "#!/bin/sh\n%s\n" % test.command, is_executable = True)
    return [DefaultInfo(executable = script, runfiles = test.runfiles)]

tessera_test = rule(
    implementation = _tessera_test_impl,
    attrs = {"plan": attr.label(doc = "A plan that has a test of this name.", providers = [TesseraTestInfo])},
    test = True,
)

def _test_constraint_impl(ctx):
    test = ctx.attr.plan[TesseraTestInfo].tests.get(ctx.attr.test)
    constraint = ctx.attr._always if test and not test.skipped else ctx.attr._never
    return [constraint[platform_common.ConstraintValueInfo]]

test_constraint = rule(
    implementation = _test_constraint_impl,
    doc = "A constraint that is met exactly if the plan has this test and does not skip it.",
    attrs = {
        "plan": attr.label(providers = [TesseraTestInfo]),
        "test": attr.string(doc = "The test's name."),
        "_always": attr.label(default = ":always"),
        "_never": attr.label(default = "@platforms//:incompatible"),
    },
)

def declare_suites(name, suites, tags, visibility):
    """Declares NAME_sim and NAME_hardware, whose tests `suites` has by those suffixes, and NAME."""

    # A suite's other tags would filter its tests.
    manual = [tag for tag in tags if tag == "manual"]
    for suffix, tests in (suites | {"": suites["_sim"] + suites["_hardware"]}).items():
        native.test_suite(name = name + suffix, tests = tests, tags = manual, visibility = visibility)
