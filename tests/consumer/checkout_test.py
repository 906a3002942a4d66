"""What CONTRIBUTING.md promises of a fresh clone. Nothing is compiled."""

import json
import re
from pathlib import Path

import pytest
from workspace import CACHE, CHECKOUT, Workspace, run, succeed

COMMAND = "toolchain/compile_commands.sh"


@pytest.fixture(scope="module")
def clone(repository, tmp_path_factory):
    root = tmp_path_factory.mktemp("clone") / "a&b"  # `&` is special in a substitution.
    succeed(["git", "clone", repository, root])
    with Workspace(root, bazelw=root / "bazelw") as workspace:
        # Scripts that call ./bazelw must reach the server that this fixture shuts down.
        options = [word for word in workspace.startup[1:] if word != "--nohome_rc"]
        workspace.write("user.bazelrc", f"startup {' '.join(options)}\n")
        workspace.startup = workspace.startup[:1]
        yield workspace


def files_of(root):
    return {entry["file"] for entry in json.loads((root / "compile_commands.json").read_text())}


def sources(root, folder):
    return set(succeed(["git", "ls-files", f"{folder}*.c", f"{folder}*.cc"], cwd=root).split())


def clang_tidy(root, *files):
    fetch = [
        "toolchain/fetch.sh",
        "third_party/locks/lint.lock",
        CACHE,
        "third_party/repos/lint.sh",
    ]
    program = Path(succeed(fetch, cwd=CHECKOUT).splitlines()[-1], "bin/clang-tidy")
    succeed([program, "--quiet", "--checks=-*,misc-header-include-cycle", *files], cwd=root)


def test_compile_commands_serve_clang_tidy(clone):
    assert COMMAND in (clone.root / "CONTRIBUTING.md").read_text()
    succeed([COMMAND, "//src/...", "//tests/harness/..."], cwd=clone.root)
    assert files_of(clone.root) >= sources(clone.root, "src/")

    # It must outlive a build that uses none of its repositories.
    clone.bazel("build", "//rules:defs")
    generated_table, embedded_files = "src/target/chip.c", "src/package/build.c"
    clang_tidy(
        clone.root, generated_table, embedded_files, "src/ir/types.c", "tests/harness/test.cc"
    )
    assert succeed(["git", "status", "--porcelain"], cwd=clone.root) == ""


def test_compile_commands_of_nothing_is_an_error(clone):
    result = run([COMMAND, "//docs/..."], cwd=clone.root)
    assert result.returncode == 1 and "no C or C++ target matches //docs/..." in result.stdout


def test_compile_commands_of_everything():
    # In the checkout, where the compiler that writes a kernel's header is already built.
    succeed([COMMAND], cwd=CHECKOUT)
    assert files_of(CHECKOUT) >= sources(CHECKOUT, "") - sources(CHECKOUT, "tests/consumer/")
    clang_tidy(CHECKOUT, "tests/hardware/threads_test.c")


@pytest.mark.parametrize("options", [[], ["--config=asan"], ["--config=workspace"]], ids=str)
def test_kernels_are_built_by_the_compiler_under_test(clone, options):
    everything = r"deps(//... - attr(tags, '\bmanual\b', //...))"
    query = rf"inputs('src/cli/main\.c', mnemonic(CppCompile, {everything}))"
    (action,) = clone.actions(query, *options)
    sanitized = any(re.match("-fsanitize=address", word) for word in action["arguments"])
    assert not action["isTool"] and sanitized == ("--config=asan" in options)
