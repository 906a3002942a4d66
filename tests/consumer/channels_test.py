"""Each way to get Tessera, on each Bazel."""

import hashlib
import json
import re
import shutil
import sys
import tarfile

import pytest
from workspace import CHECKOUT, HARDWARE, OWN_PYTHON, SAMPLES, results, succeed


@pytest.fixture(scope="module")
def packages():
    """The hash of the same package from each channel so far."""
    return set()


def check_samples(workspace, packages, *more):
    """Tests the sample `tpu` with `more` targets and options, and returns the results."""
    workspace.add_sample("tpu")
    outcome = results(workspace.bazel("test", "//tpu/...", "--test_output=errors", *more))
    packages.add(
        hashlib.sha256((workspace.root / "bazel-bin/tpu/package.tar.gz").read_bytes()).digest()
    )
    assert len(packages) == 1

    workspace.write("race/race.tes", (CHECKOUT / "examples/race.tes").read_text())
    workspace.write(
        "race/BUILD",
        'load("@rules_tessera//rules:defs.bzl", "tessera_kernel")\n'
        'tessera_kernel(name = "race", src = "race.tes", targets = ["tpu_v5e"])\n',
    )
    options = [word for word in more if word.startswith("--")]
    assert "race on inbox" in workspace.failure("build", "//race", *options)
    return sorted(outcome.values())


@pytest.fixture(scope="module", params=["bazel", "bazel-workspace", "bazel8", "bazel9"])
def released(request, consumer, dist):
    """A workspace that takes the release archive. Its tests share one server."""
    bazel, _, mode = request.param.partition("-")
    # Other tests use the pinned Python with bzlmod on Bazel 7 and 8.
    options = [OWN_PYTHON] if request.param in ["bazel", "bazel8"] else []
    with consumer(dist, bazel, bzlmod=not mode, options=options) as workspace:
        yield workspace


def test_release_archive(released, packages):
    for sample in ["libraries", "wheel"]:
        released.add_sample(f"python/{sample}")
    released.add_pip_repository("wheel", released.root / "wheel")
    outcome = check_samples(released, packages, "//libraries:all", OWN_PYTHON)
    assert outcome == 3 * ["PASSED"] + 3 * ["SKIPPED"]
    assert released.repositories() == {"cc", "spin"}

    # rules_test.py links a GPU kernel into a C program on Bazel 7. Offline, Bazel 9 compiles no C.
    if released.env["TESSERA_BAZEL"] == "bazel8":
        released.add_sample("gpu")
        assert "2 tests pass and 1 was skipped" in released.bazel("test", "//gpu/...")


def test_the_bzl_libraries_are_whole(released):
    extract = 'starlark_doc_extract(name = "{1}", src = "{0}:{1}.bzl", deps = ["{0}:{1}"])\n'
    files = [("rules", "defs"), ("toolchain", "extensions"), ("toolchain", "repositories")]
    text = "".join(extract.format(f"@rules_tessera//{package}", name) for package, name in files)
    released.write("starlark/BUILD", text)
    released.bazel("build", "//starlark:all")


DECLARATIONS = [
    'tessera_kernel(name = "ring", src = "ring.tes", targets = ["tpu_v4", "tpu_v5e"], devices = 4)',
    'tessera_test(name = "t", kernel = ":ring", reference = "references.py", min_generation = 5,'
    ' reference_function = "all_gather", shard_count = 2, seeds = 2)',
    'tessera_test(name = "off", kernel = ":ring", reference = "references.py", tags = ["manual"])',
    'tessera_package(name = "package", kernels = [":ring"], tests = [":t"])',
    'tessera_matrix(name = "listed", tests = [":t"])',
    'tessera_matrix(name = "whole")',
]


def declare(workspace, declarations):
    """Returns all that can be seen of a package with these declarations."""
    rules = ", ".join(f'"tessera_{rule}"' for rule in ["kernel", "matrix", "package", "test"])
    lines = [f'load("@rules_tessera//rules:defs.bzl", {rules})', *declarations]
    workspace.write("order/BUILD", "\n".join(lines))
    shutil.copy(CHECKOUT / "examples/tpu/all_gather.tes", workspace.root / "order/ring.tes")
    shutil.copy(CHECKOUT / "examples/tpu/references.py", workspace.root / "order")

    # Two chips are too few, so the hardware test is skipped only if it knows the kernel's devices.
    two_chips = f"{HARDWARE}=tpu_v5e:2"
    return {
        "results": results(workspace.bazel("test", "//order:all", two_chips)),
        "package": (workspace.root / "bazel-bin/order/package.tar.gz").read_bytes(),
        "listed": workspace.names("labels(plans, //order:listed)"),
        "whole": workspace.names("labels(plans, //order:whole) + labels(kernels, //order:whole)"),
        "tagged": workspace.names("attr(tags, 'requires-tpu-v5e:4', tests(//order:t))"),
    }


def test_declarations_in_reverse(released):
    forward = declare(released, DECLARATIONS)
    assert forward["results"] == {
        "t_tpu_v4": "SKIPPED",
        "t_tpu_v4_sim": "SKIPPED",
        "t_tpu_v5e": "SKIPPED",
        "t_tpu_v5e_sim": "PASSED",
    }
    assert (forward["whole"], forward["tagged"]) == ({"ring", "t.plan"}, {"t_tpu_v5e"})

    expected = forward
    if released.env["TESSERA_BAZEL"] == "bazel":
        # The differences that docs/rules.md lists for Bazel 7.
        lacking = ["tpu_v5p", "tpu_v6e", "tpu_7x", "gpu_h100"]
        more = {f"t_{chip}{sim}": "SKIPPED" for chip in lacking for sim in ["", "_sim"]}
        expected = forward | {"results": forward["results"] | more, "whole": set(), "tagged": set()}
    assert declare(released, reversed(DECLARATIONS)) == expected


ELSEWHERE = """
load("@rules_tessera//rules:defs.bzl", "tessera_test")
tessera_test(name = "scale_test", kernel = "//scale", reference = "reference.py")
tessera_test(name = "never_test", kernel = "//scale:never", reference = "reference.py")
"""

SCALE = """
load("@rules_tessera//rules:defs.bzl", "tessera_kernel")
package(default_visibility = ["//visibility:public"])
NEEDS = [":unmet"]
constraint_setting(name = "setting")
constraint_value(name = "unmet", constraint_setting = ":setting")
tessera_kernel(name = "scale", src = "k.tes", targets = ["tpu_v5p"])
tessera_kernel(name = "never", src = "k.tes", targets = ["tpu_v5p"], target_compatible_with = NEEDS)
"""


def test_a_test_in_another_package_follows_its_kernel(released):
    released.write("scale/BUILD", SCALE)
    released.write(
        "scale/k.tes",
        "kernel k(x: f32[8, 128] in VMEM) -> (y: f32[8, 128] in VMEM) { y[...] = x * 2.0 }",
    )
    released.write("elsewhere/BUILD", ELSEWHERE)
    released.write("elsewhere/reference.py", "def reference(x):\n    return 2 * x\n")
    outcome = results(released.bazel("test", "//elsewhere:all"))
    assert outcome.pop("scale_test_tpu_v5p_sim") == "PASSED"
    assert set(outcome.values()) == {"SKIPPED"} and "never_test_tpu_v5p_sim" in outcome


TOOLS = """
load("@rules_tessera//rules:defs.bzl", "tessera_kernel", "tessera_test")
[genrule(name = tool, outs = ["own_" + tool], cmd = "", visibility = ["//visibility:public"])
 for tool in ["cc", "python", "spin"]]
tessera_kernel(name = "k", src = "k.py", targets = ["tpu_v5e"])
tessera_test(name = "t", kernel = ":k", reference = "reference.py")
"""


def test_actions_run_exec_tools_and_tests_run_target_ones(released):
    released.write("tools/BUILD", TOOLS)
    flags = [f"--@rules_tessera//rules:{tool}=//tools:{tool}" for tool in ["cc", "python", "spin"]]
    actions = released.actions("//tools:k + //tools:t.plan + //tools:t_tpu_v5e_sim", *flags)
    tools = {
        (action["mnemonic"], variable["key"]): variable["value"]
        for action in actions
        for variable in action.get("environmentVariables", [])
        if "/tools/own_" in variable["value"]
    }
    assert set(tools) == {
        ("TesseraExport", "TESSERA_PYTHON"),
        ("TesseraSimulate", "TESSERA_PYTHON"),
        *(("TesseraSpin", f"TESSERA_{tool}") for tool in ["CC", "PYTHON", "SPIN"]),
    }
    assert all("-exec" in path for path in tools.values()), tools

    # Bazel 7 shows DefaultInfo's fields on the target itself.
    info = "providers(target).get('DefaultInfo', target)"
    runfiles = f"[file.path for file in {info}.default_runfiles.files.to_list()]"
    output = released.bazel(
        "cquery",
        "//tools:t_tpu_v5e_sim",
        "--output=starlark",
        f"--starlark:expr={runfiles}",
        *flags,
    )
    (python,) = re.findall(r'[^"]*own_python', output)
    assert "-exec" not in python


def test_sources_by_git_url(consumer, repository, packages):
    """On Bazel 7, hermetic_test.py compiles them all, and registry_test.py a part as a module."""
    # Tessera's own build must not take the consumer's flags.
    with consumer(repository, "bazel8", options=["--copt=--no-such-option"]) as workspace:
        workspace.add_sample("pallas")
        assert check_samples(workspace, packages, "//pallas/...") == 2 * ["PASSED"] + 2 * [
            "SKIPPED"
        ]


def test_dist_works_anywhere_with_no_bazel(dist, tmp_path):
    home = tmp_path / "some where" / "tëssera"
    with tarfile.open(dist) as archive:
        archive.extractall(home, filter="data")
    shutil.copytree(SAMPLES / "pallas", tmp_path / "pallas")
    (tmp_path / "path").mkdir()
    (tmp_path / "path/python3").symlink_to(sys.executable)

    def tessera(*arguments):
        return succeed([home / "bin/tessera", *arguments], cwd=tmp_path, env={"PATH": "path"})

    kernel = ["pallas/add.py", "--target", "tpu_v5e", "-I", "."]
    tessera("compile", *kernel, "-o", "out")
    assert json.loads(tessera("verify", *kernel, "--json", "--proof", "proof"))["verdict"] == "ok"
    test = ["out/add.json", "--reference", "pallas/reference.py", "--record", "record"]
    tessera("test", *test, "--", *kernel)
    tessera(
        "package",
        "-o",
        "p.tar.gz",
        "--kernel",
        "out/add.json",
        "--proof",
        "proof",
        "--test",
        "record",
    )
    assert "add passed" in tessera("inspect", "p.tar.gz")
