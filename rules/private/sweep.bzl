"""A kernel's `sweep`: a search for each combination of parameters, and one action that judges all.

Each combination has actions of its own, so they run in parallel and are cached one by one.
"""

load(":program.bzl", "compile_program", "make_program")
load(":verify.bzl", "search_program")

visibility("//rules/...")

# What a rule that calls verify_sweep needs besides those of verify_program.
SWEEP_ATTRIBUTES = {
    "_sweep": attr.label(default = ":sweep.sh", allow_single_file = True, cfg = "exec", executable = True),
}

def check_sweep(sweep, src):
    """Fails on a `sweep` that makes no sense.

    Args:
      sweep: The attribute.
      src: The kernel's source file.
    """
    if sweep and src.extension not in ["tes", "py"]:
        fail("sweep needs parameters, and %s has none" % src.basename)
    for name, values in sweep.items():
        if not name or "=" in name:
            fail("sweep has the key '%s', which must be a parameter's name" % name)
        if not values or "" in values:
            fail("sweep must list values for %s, and no empty one" % name)
        if len(depset(values).to_list()) != len(values):
            fail("sweep lists a value of %s twice: %s" % (name, values))

def _combinations(sweep):
    combinations = [{}]
    for name, values in sweep.items():
        combinations = [known | {name: value} for known in combinations for value in values]
    return combinations

def _search(ctx, source, shipped, settings, label, folder):
    title = "%s with %s" % (shipped.target, label)
    program = make_program(ctx, source, shipped.target, shipped.params | settings, shipped.devices, folder, title)
    description = compile_program(ctx, source, program, folder)[0] if ctx.file.input_generator else None

    # A waiver must be needed by what ships, but need not be by each combination.
    return search_program(ctx, program, description, folder, ["--allow-unused-waivers"])

def verify_sweep(ctx, source, shipped, shipped_search, folder):
    """Proves each combination of `ctx.attr.sweep`, over the parameters of `shipped`.

    Args:
      ctx: That of a tessera_kernel.
      source: Its source.
      shipped: Its program for one target.
      shipped_search: That program's search, which serves a combination that changes nothing.
      folder: That program's folder.

    Returns:
      A struct of `report`, the table of verdicts, which exists only if all are `ok`.
    """
    combinations = _combinations(ctx.attr.sweep)
    labels = [" ".join(["%s=%s" % setting for setting in settings.items()]) for settings in combinations]
    width = max([len(label) for label in labels])
    report = ctx.actions.declare_file("%s/%s.sweep.txt" % (folder, shipped.name))
    arguments = [report.path]
    results = []
    for settings, label in zip(combinations, labels):
        search = shipped_search
        if shipped.params | settings != shipped.params:
            search = _search(ctx, source, shipped, settings, label, "%s/sweep/%d" % (folder, len(results)))
        results.append(search.result)
        arguments += [label + " " * (width - len(label)), search.result.path]
    ctx.actions.run(
        executable = ctx.executable._sweep,
        arguments = arguments,
        inputs = results,
        outputs = [report],
        mnemonic = "TesseraSweepVerdict",
        progress_message = "The sweep of %{label} for " + shipped.target,
    )
    return struct(report = report)
