"""tessera_test: expands into a plan, a test for each target and parameter set, and their suites.

The plan takes the kernel's targets and devices from its provider. The tests' names and tags need
them earlier, while the BUILD file is loaded, when a macro can see only its own package's rules:

- A kernel that is already declared is read at once.
- One further down is read by a finalizer, where Bazel has them.
- For any other, a test is declared for every chip, and the plan skips those that the kernel lacks.
"""

load("@rules_cc//cc:cc_binary.bzl", "cc_binary")
load("@rules_cc//cc/common:cc_common.bzl", "cc_common")
load("@rules_cc//cc/common:cc_info.bzl", "CcInfo")
load("//src/target:chips.bzl", "CHIPS")
load(":finalizer.bzl", "finalizer")
load(":hardware.bzl", "check_targets", "hardware_tags", "is_gpu", "python_for_tpu", "unmet_gate")
load(":test.bzl", "declare_suites", "test_constraint", single_test = "tessera_test")
load(":test_plan.bzl", "MANUAL_TEST", "hardware_test_name", "test_plan")

visibility("//rules/...")

_CONSTRAINT_ATTRIBUTES = {"tags": ["manual"], "testonly": True, "visibility": ["//visibility:private"]}

def _name_in_package(kernel):
    """Returns the kernel's name if it belongs to the package that is being loaded, or else ""."""
    label = native.package_relative_label(kernel)
    return label.name if label == native.package_relative_label(":" + label.name) else ""

def _declared(kernel_name, attribute):
    """Returns an attribute of a kernel in this package, or None if it is not known yet or is a select()."""
    rule = native.existing_rule(kernel_name) if kernel_name else None
    value = rule.get(attribute) if rule else None
    return value if type(value) in ["int", "list", "tuple"] else None

def _chips(targets, kernel_name):
    return targets or _declared(kernel_name, "targets") or CHIPS.keys()

def _declare_tests(name, kernel_name, targets, devices, param_sets, plan, tags, visibility, **kwargs):
    targets = _chips(targets, kernel_name)
    check_targets(targets)
    devices = devices or _declared(kernel_name, "devices") or 1
    tags = tags or []

    suites = {"_hardware": [], "_sim": []}
    for target in targets:
        for param_set in param_sets:
            stem = hardware_test_name(name, param_set, target)
            for suite, test, more_tags in [
                ("_sim", stem + "_sim", []),
                ("_hardware", stem, hardware_tags(target, devices)),
            ]:
                test_constraint(name = test + ".runs", plan = plan, test = test, **_CONSTRAINT_ATTRIBUTES)
                single_test(
                    name = test,
                    plan = plan,
                    tags = tags + more_tags,
                    target_compatible_with = [test + ".runs"],
                    visibility = visibility,
                    **kwargs
                )
                suites[suite].append(test)
    declare_suites(name, suites, tags, visibility)

_declare_tests_last = finalizer(
    _declare_tests,
    inherit_attrs = single_test,
    attrs = lambda: {
        "devices": attr.int(configurable = False),
        "kernel_name": attr.string(configurable = False),
        "param_sets": attr.string_list(configurable = False),
        "target_compatible_with": None,
        "targets": attr.string_list(configurable = False),
    },
)

def _c_libraries_impl(ctx):
    libraries = [dep for dep in ctx.attr.deps if CcInfo in dep]
    return [
        DefaultInfo(runfiles = ctx.runfiles().merge_all([library[DefaultInfo].default_runfiles for library in libraries])),
        cc_common.merge_cc_infos(direct_cc_infos = [library[CcInfo] for library in libraries]),
    ]

_c_libraries = rule(
    implementation = _c_libraries_impl,
    doc = "The C libraries among a test's `deps`, which may also hold what its generator imports.",
    attrs = {"deps": attr.label_list(allow_files = True)},
    provides = [CcInfo],
)

def _reference_attributes(name, reference, deps, common):
    """Returns the plan's attributes for a reference in Python, in C, or in a C library."""
    if not reference or str(reference).endswith(".py"):
        return {"python_reference": reference}
    if deps:
        _c_libraries(name = name + ".c_deps", deps = deps, **common)
        deps = [name + ".c_deps"]
    is_source = str(reference).endswith((".c", ".cc"))
    cc_binary(
        name = name + ".reference",
        srcs = [reference] if is_source else [],
        linkopts = ["-lm"],
        deps = [Label("//:reference")] + ([] if is_source else [reference]) + deps,
        **common
    )
    return {"action_c_reference": name + ".reference", "c_reference": name + ".reference"}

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
      kernel: The `tessera_kernel`.
      inputs: A `.npy` for each input. Without it, `expected` goes with a Pallas kernel's example
        arguments (on the simulator only), and `reference` with random inputs: floats in [-1, 1],
        integers of four bits.
      generator: A Python file whose `generate(rng, shapes)` makes the inputs in place of random ones.
      seeds: The number of random or generated cases, `seed0`, `seed1`, ...
      expected: A `.npy` for each output, of any numeric type.
      reference: In place of `expected`: a Python file, a C file or a C library that computes them.
      reference_function: The Python reference's function, from the inputs to the outputs.
      deps: What the reference or the generator imports or links: `py_library` and pip targets, files,
        or C libraries.
      rtol: An element matches within `atol + rtol * abs(expected)`. `None` means 0 for integers, 1e-5
        for `f32`, 2e-3 for `f16` and 1e-2 for `bf16`.
      atol: See `rtol`; `None` means the same here.
      targets: The chips to test on. `None` means the kernel's.
      params: Overrides the kernel's parameters, say for smaller shapes.
      target_params: For a target, a list of `NAME=VALUE` that overrides `params`.
      param_sets: `{"edge": {"M": 100}}` overrides both, in tests named `NAME_edge_TARGET`.
      devices: How many devices it needs. `None` means the kernel's.
      min_generation: Skips TPUs that are older.
      megacore: `True` skips chips that run a kernel on one core, and `False` the others.
      sparse_core: `True` skips chips that lack SparseCore.
      tags: For every test.
      visibility: Of the tests and their suites.
      **kwargs: Passed to every test: `size`, `timeout`, `shard_count` and so on.
    """
    if type(targets) not in ["NoneType", "list", "tuple"]:
        fail("the `targets` of %s name its tests, so they must be a plain list" % name)
    targets = depset(targets).to_list()
    check_targets(targets + target_params.keys())
    if bool(expected) == bool(reference):
        fail("%s needs either `expected` or `reference`" % name)
    kernel_name = _name_in_package(kernel)

    helper = {"tags": ["manual"], "testonly": kwargs.pop("testonly", None), "visibility": visibility}
    references = _reference_attributes(name, reference, deps, helper)
    python = Label("//rules:python") if generator or references.get("python_reference") else None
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
        targets = targets,
        params = {key: str(value) for key, value in params.items()},
        target_params = target_params,
        param_sets = {key: _settings(values) for key, values in param_sets.items()},
        devices = devices,
        gates = {chip: unmet_gate(chip, min_generation, megacore, sparse_core) for chip in CHIPS},
        action_deps = deps if python else [],
        deps = deps if python else [],
        action_python = python,
        python = python or python_for_tpu([chip for chip in _chips(targets, kernel_name) if not is_gpu(chip)]),
        **(references | helper | {"tags": ["manual"] + ([MANUAL_TEST] if "manual" in tags else [])})
    )

    # The BUILD file's other macros cannot see what a finalizer declares, so it is the last resort.
    is_further_down = kernel_name and not native.existing_rule(kernel_name)
    declare = _declare_tests_last if is_further_down else _declare_tests
    declare(
        name = name,
        kernel_name = kernel_name,
        targets = targets,
        devices = devices,
        param_sets = param_sets.keys(),
        plan = name + ".plan",
        tags = tags,
        visibility = visibility,
        **({"size": "small", "timeout": "moderate"} | kwargs)
    )
