"""The sources as a registry serves them: a `bazel_dep` with no override. Little is compiled."""

import base64
import hashlib
import json
import re
import shutil

import pytest
from workspace import CHECKOUT, PINNED_CC, SAMPLES, Workspace, succeed

PRESUBMIT = (CHECKOUT / ".bcr/presubmit.yml").read_text()
MAIN = r'inputs(".*src/cli/main\.c", mnemonic(CppCompile, deps(%s)))'


def presubmit_targets(kind):
    return re.findall('"(.*)"', re.search(rf"{kind}_targets:\n((?: +- .*\n)+)", PRESUBMIT)[1])


@pytest.fixture(scope="module")
def registry(repository, tmp_path_factory):
    """A folder that is a registry of one module, and also holds its source archive."""
    root = tmp_path_factory.mktemp("registry")
    archive = root / "sources.tar.gz"
    succeed(["git", "archive", "--output", archive, "HEAD"], cwd=repository)
    module = (repository / "MODULE.bazel").read_text()
    entry = root / "modules/rules_tessera" / re.search('version = "(.*)"', module)[1]
    entry.mkdir(parents=True)
    digest = base64.b64encode(hashlib.sha256(archive.read_bytes()).digest()).decode()
    source = {"url": archive.as_uri(), "integrity": f"sha256-{digest}"}
    (entry / "source.json").write_text(json.dumps(source))
    (entry / "MODULE.bazel").write_text(module)
    return root


@pytest.fixture(scope="module", params=["bazel", "bazel8"])
def workspace(request, registry, tmp_path_factory):
    """The presubmit's test module, without its override."""
    root = tmp_path_factory.mktemp("user") / "w"
    assert CHECKOUT / re.search("module_path: (.*)", PRESUBMIT)[1] == SAMPLES
    shutil.copytree(SAMPLES, root, ignore=shutil.ignore_patterns("bazel-*"))
    module, _, override = (root / "MODULE.bazel").read_text().partition("local_path_override")
    assert (SAMPLES / re.search('path = "(.*)"', override)[1]).resolve() == CHECKOUT
    options = [f"--registry={registry.as_uri()}", f"--distdir={registry}", *PINNED_CC]
    with Workspace(root, bazel=request.param, options=options) as workspace:
        workspace.write("MODULE.bazel", module)
        yield workspace


def test_the_presubmit_targets_resolve_with_nothing_that_is_only_for_tests(workspace):
    workspace.bazel("build", *presubmit_targets("build"))
    assert workspace.repositories() == set()
    workspace.bazel("build", "--nobuild", *presubmit_targets("test"))
    assert workspace.repositories() == {"cc", "cuda", "jax", "libs", "llvm", "solver", "spin"}


def test_what_is_only_for_tests_cannot_be_seen(workspace):
    output = workspace.failure("build", "--nobuild", "@rules_tessera//tests/harness:test")
    assert "No repository visible as '@tessera_gtest'" in output


def test_private_files_cannot_be_loaded(workspace):
    workspace.write("nosy/BUILD", 'load("@rules_tessera//rules/private:hardware.bzl", "is_gpu")')
    output = workspace.failure("build", "//nosy:all")
    shutil.rmtree(workspace.root / "nosy")
    assert "is not visible for loading" in output


def test_tessera_is_compiled_once_as_a_tool_with_its_own_flags(workspace):
    (action,) = workspace.actions(MAIN % "//...", "--copt=-DTHEIRS", "--host_copt=-DTHEIRS")
    assert action["isTool"] and "-DTHEIRS" not in action["arguments"]


def test_the_pinned_compiler_works_from_another_module(workspace):
    workspace.bazel("build", "@rules_tessera//:pinned_pan", "--copt=--no-such-option")


def test_a_package_for_another_platform_runs_only_exec_programs(workspace):
    # There is no compiler for this platform, so a tool that was built for it would not resolve.
    constraints = '["@platforms//cpu:aarch64", "@platforms//os:linux"]'
    workspace.write("arm/BUILD", f'platform(name = "arm", constraint_values = {constraints})')
    (action,) = workspace.actions(MAIN % "//tpu:package", "--platforms=//arm")
    assert action["isTool"]


def test_a_c_reference_is_built_for_the_action_and_for_the_test(workspace):
    actions = workspace.actions("mnemonic(TesseraSimulate, //checks:newer.plan)")
    programs = {a["arguments"][a["arguments"].index("--reference") + 1] for a in actions}
    assert len(programs) == 1 and "-exec" in programs.pop()
    links = workspace.actions("outputs('.*/newer.reference', deps(//checks:newer_tpu_v5e_sim))")
    assert sorted(link["isTool"] for link in links) == [False, True]
