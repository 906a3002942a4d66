"""One test of a plan: a kernel, a parameter set and a target, on the simulator or on the chip."""

load(":providers.bzl", "TesseraTestInfo")

def _tessera_test_impl(ctx):
    test = ctx.attr.plan[TesseraTestInfo].tests[ctx.label.name]
    if test.skipped:
        fail("%s %s" % (ctx.label, test.skipped))
    script = ctx.actions.declare_file(ctx.label.name + ".sh")
    ctx.actions.write(script, "#!/bin/sh\n%s\n" % test.command, is_executable = True)
    return [DefaultInfo(executable = script, runfiles = test.runfiles)]

tessera_test = rule(
    implementation = _tessera_test_impl,
    attrs = {"plan": attr.label(doc = "A plan that has a test of this name.", providers = [TesseraTestInfo])},
    test = True,
)
