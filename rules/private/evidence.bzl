"""The arguments that `tessera package` and `tessera matrix` share."""

load(":providers.bzl", "TesseraKernelInfo", "TesseraTestInfo")

visibility("//rules/...")

def evidence(kernels, plans, record_of, path, with_costs = False):
    """Describes each kernel and target, with its proof and its tests' records.

    Args:
      kernels: tessera_kernel targets.
      plans: Plans of tests of those kernels.
      record_of: From a test, returns the path of its record, or None to leave it out.
      path: From a File, returns its path.
      with_costs: Whether to name the kernels' costs too, which only a package takes.

    Returns:
      The arguments, and the kernels' files that they name.
    """
    tests = {}
    for plan in plans:
        info = plan[TesseraTestInfo]
        for test in info.tests.values():
            tests.setdefault((info.kernel.label, test.target), []).append(test)

    arguments = []
    files = []
    for kernel in kernels:
        for target, build in kernel[TesseraKernelInfo].builds.items():
            arguments += ["--kernel", path(build.description)]
            arguments += ["--proof", path(build.proof)] if build.proof else ["--unproved"]
            files += build.files + ([build.proof] if build.proof else [])
            if with_costs and getattr(build, "cost", None):
                arguments += ["--cost", path(build.cost)]
                files.append(build.cost)
            for record in [record_of(test) for test in tests.get((kernel.label, target), [])]:
                arguments += ["--test", record] if record else []
    return arguments, files
