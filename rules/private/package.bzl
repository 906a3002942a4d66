"""tessera_package: one action that packs kernels with their proofs and the records of their tests."""

load("//toolchain:command.bzl", "TOOLCHAIN_TYPE", "exec_path", "run_tessera")
load(":evidence.bzl", "evidence")
load(":providers.bzl", "TesseraKernelInfo", "TesseraPackageInfo", "TesseraTestInfo")
load(":test_plan.bzl", "plan_label")

visibility("//rules/...")

def _tessera_package_impl(ctx):
    labels = {kernel.label: None for kernel in ctx.attr.kernels}
    plans = [plan[TesseraTestInfo] for plan in ctx.attr.plans]
    for plan in plans:
        if plan.kernel.label not in labels:
            fail("a required test is of %s, which is not in kernels" % plan.kernel.label)
    arguments, files = evidence(
        ctx.attr.kernels,
        ctx.attr.plans,
        lambda test: None if test.on_hardware else test.record.path,
        exec_path,
        with_costs = True,
    )
    records = [test.record for plan in plans for test in plan.tests.values() if not test.on_hardware]

    # Waiting for the verdicts makes a failed proof show its report, not this action's refusal.
    verdicts = [kernel[OutputGroupInfo].proofs for kernel in ctx.attr.kernels]
    archive = ctx.outputs.archive
    run_tessera(
        ctx,
        ["package", "--name", ctx.label.name, "-o", archive.path] + arguments,
        inputs = depset(files + records, transitive = verdicts),
        outputs = [archive],
        mnemonic = "TesseraPackage",
        progress_message = "Packaging %{label}",
    )
    return [
        DefaultInfo(files = depset([archive])),
        TesseraPackageInfo(archive = archive, kernels = [k[TesseraKernelInfo] for k in ctx.attr.kernels]),
    ]

_tessera_package = rule(
    implementation = _tessera_package_impl,
    attrs = {
        "archive": attr.output(doc = "The .tar.gz.", mandatory = True),
        "kernels": attr.label_list(doc = "What it holds.", allow_empty = False, providers = [TesseraKernelInfo]),
        "plans": attr.label_list(doc = "The plans of its required tests.", providers = [TesseraTestInfo]),
    },
    provides = [TesseraPackageInfo],
    toolchains = [TOOLCHAIN_TYPE],
)

def tessera_package(name, kernels, tests = [], **kwargs):
    """Builds NAME.tar.gz: the kernels for all their targets, their runtime, and a manifest.

    Args:
      name: The package.
      kernels: Each goes in for all its targets. Their names must differ.
      tests: `tessera_test`s of those kernels. Their simulator tests run as build actions, must pass,
        and are recorded with the code and parameters that they ran.
      **kwargs: Attributes common to all rules.
    """
    _tessera_package(
        name = name,
        archive = name + ".tar.gz",
        kernels = kernels,
        plans = [plan_label(test) for test in tests],
        **kwargs
    )
