"""tessera_test: expands into a test for each target and parameter set, and their suites."""

load("@rules_cc//cc:cc_binary.bzl", "cc_binary")
load(":hardware.bzl", "check_targets", "constraints", "hardware_tag", "is_gpu", "python_for_tpu", "unmet_gate")
load(":test.bzl", single_test = "tessera_test")
load(":test_plan.bzl", "hardware_test_name", "test_plan")

# A hardware test has its devices to itself, and its result is never taken from a cache.
_HARDWARE_TAGS = ["exclusive", "external"]

def _declared_kernel(kernel):
    """Returns the attributes of a kernel that this package has already declared, or else {}."""
    label = native.package_relative_label(kernel)
    is_here = label == native.package_relative_label(":" + label.name)
    return (native.existing_rule(label.name) if is_here else None) or {}

def _reference_attributes(name, reference, deps, common):
    """Returns the plan's attributes for a reference in Python, in C, or in a C library."""
    if not reference or str(reference).endswith(".py"):
        return {"deps": deps, "python_reference": reference}
    is_source = str(reference).endswith((".c", ".cc"))
    cc_binary(
        name = name + ".reference",
        srcs = [reference] if is_source else [],
        linkopts = ["-lm"],
        deps = [Label("//:reference")] + ([] if is_source else [reference]) + deps,
        **common
    )
    return {"c_reference": name + ".reference"}

def _settings(params):
    return ["%s=%s" % item for item in params.items()]

def tessera_test(
        name,
        kernel,
        inputs = [],
        generator = None,
        seeds = 1,
        expected = [],
        reference = None,
        reference_function = "reference",
        deps = [],
        rtol = None,
        atol = None,
        targets = None,
        params = {},
        target_params = {},
        param_sets = {"": {}},
        devices = None,
        min_generation = 0,
        megacore = None,
        sparse_core = False,
        tags = [],
        visibility = None,
        **kwargs):
    """Tests a kernel against a reference.

    For each target it declares NAME_TARGET_sim, which runs anywhere, and NAME_TARGET, which is
    skipped unless --@rules_tessera//rules:hardware selects the chip. The suites NAME, NAME_sim
    and NAME_hardware gather them.

    Args:
      name: The suite of all of them.
      kernel: A tessera_kernel.
      inputs: A .npy file for each input. Without them, `expected` goes with a Pallas kernel's
        example arguments, and `reference` with seeded random inputs.
      generator: A Python file whose `generate(rng, shapes)` returns the inputs; None for a random one.
      seeds: How many random or generated cases there are.
      expected: A .npy file for each output.
      reference: In place of `expected`: a Python file, or a C file or library that defines
        `tessera_reference`.
      reference_function: The Python reference's function, from the inputs to the outputs.
      deps: What the reference or the generator imports or links.
      rtol: Relative tolerance. Both default to one for the output's type, and to 0 for integers.
      atol: Absolute tolerance.
      targets: By default the kernel's, if it is declared earlier in this package.
      params: Overrides the kernel's parameters, say for smaller shapes.
      target_params: For a target, NAME=VALUEs that override `params`.
      param_sets: For each SET, a dict that overrides both, and tests named NAME_SET_TARGET.
      devices: How many devices it needs; by default the kernel's, if declared as for `targets`.
      min_generation: Skips older TPUs.
      megacore: True skips chips that run a kernel on one core; False skips the others.
      sparse_core: True skips chips that have none.
      tags: For every test.
      visibility: Of every target.
      **kwargs: Passed to every test: size, timeout, shard_count and so on.
    """
    declared = _declared_kernel(kernel)
    targets = targets or declared.get("targets")
    if type(targets) not in ["list", "tuple"]:
        fail("%s needs `targets`, as %s is not declared earlier in this package" % (name, kernel))
    check_targets(list(targets) + target_params.keys())
    if bool(expected) == bool(reference):
        fail("%s needs either `expected` or `reference`" % name)
    devices = devices or declared.get("devices", 0)
    gates = {target: unmet_gate(target, min_generation, megacore, sparse_core) for target in targets}

    helper = {"tags": ["manual"], "testonly": kwargs.pop("testonly", None), "visibility": visibility}
    references = _reference_attributes(name, reference, deps, helper)
    needs_python = generator or references.get("python_reference")
    test_plan(
        name = name + ".plan",
        kernel = kernel,
        inputs = inputs,
        generator = generator,
        seeds = seeds,
        expected = expected,
        reference_function = reference_function,
        rtol = "" if rtol == None else str(rtol),
        atol = "" if atol == None else str(atol),
        params = {key: str(value) for key, value in params.items()},
        target_params = target_params,
        param_sets = {key: _settings(values) for key, values in param_sets.items()},
        devices = devices,
        gates = gates,
        python = Label("//rules:python") if needs_python else python_for_tpu([t for t in targets if not is_gpu(t)]),
        **(references | helper)
    )

    suites = {"_hardware": [], "_sim": []}
    common = {"plan": name + ".plan", "size": "small", "timeout": "moderate", "visibility": visibility} | kwargs
    for target, gate in gates.items():
        for param_set in param_sets:
            test = hardware_test_name(name, param_set, target)
            single_test(name = test + "_sim", tags = tags, target_compatible_with = constraints(gate), **common)
            single_test(
                name = test,
                tags = tags + _HARDWARE_TAGS + [hardware_tag(target, devices)],
                target_compatible_with = constraints(gate, target, devices),
                **common
            )
            suites["_sim"].append(test + "_sim")
            suites["_hardware"].append(test)

    # A suite's other tags would filter its tests.
    manual = [tag for tag in tags if tag == "manual"]
    for suffix, tests in (suites | {"": suites["_sim"] + suites["_hardware"]}).items():
        native.test_suite(name = name + suffix, tests = tests, tags = manual, visibility = visibility)
