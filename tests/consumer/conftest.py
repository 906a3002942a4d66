"""These tests run Bazel as a user would, so .ci/run starts them outside any sandbox."""

import base64
import hashlib
import os
import shutil
import sys

import pytest
from workspace import CHECKOUT, PINNED_CC, Workspace, succeed

MEMORY = "/dev/shm"
ROOM_NEEDED = 8 << 30


def pytest_configure():
    """Bazel makes and removes links by the hundred thousand, which is slow on many disks."""
    if os.access(MEMORY, os.W_OK):
        memory = os.statvfs(MEMORY)
        if memory.f_bavail * memory.f_frsize >= ROOM_NEEDED and not memory.f_flag & os.ST_NOEXEC:
            os.environ.setdefault("PYTEST_DEBUG_TEMPROOT", MEMORY)


def build_in_checkout(target, output, folder):
    succeed(["./bazelw", "build", target], cwd=CHECKOUT)
    return shutil.copy(CHECKOUT / "bazel-bin" / output, folder / output.split("/")[-1])


@pytest.fixture(scope="session")
def dist(tmp_path_factory):
    return build_in_checkout("//:dist", "dist.tar.gz", tmp_path_factory.mktemp("dist"))


@pytest.fixture(scope="session")
def release(tmp_path_factory):
    folder = tmp_path_factory.mktemp("release")
    return build_in_checkout("//examples:release", "examples/release.tar.gz", folder)


@pytest.fixture(scope="session")
def repository(tmp_path_factory):
    """A git repository of the checkout as it is now."""
    root = tmp_path_factory.mktemp("repository")
    listed = succeed(["git", "ls-files", "-z", "-co", "--exclude-standard"], cwd=CHECKOUT)
    for name in listed.split("\0"):
        if (CHECKOUT / name).is_file() or (CHECKOUT / name).is_symlink():
            (root / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(CHECKOUT / name, root / name, follow_symlinks=False)
    identity = ["-c", "user.name=Test", "-c", "user.email=test@example.invalid"]
    for command in [["init"], ["add", "-A"], [*identity, "commit", "-m", "Snapshot"]]:
        succeed(["git", *command], cwd=root)
    return root


@pytest.fixture(scope="session")
def consumer(tmp_path_factory):
    """Makes a workspace that takes rules_tessera from an archive, or else from a git repository."""

    def make(source, bazel="bazel", bzlmod=True, options=()):
        options = [*options, *(PINNED_CC if bazel != "bazel9" else [])]
        if source.is_dir():
            commit = succeed(["git", "rev-parse", "HEAD"], cwd=source).strip()
            kind, where = "git", f'remote = "{source.as_uri()}", commit = "{commit}"'
        else:
            digest = base64.b64encode(hashlib.sha256(source.read_bytes()).digest()).decode()
            kind, where = "archive", f'urls = ["{source.as_uri()}"], integrity = "sha256-{digest}"'
            options.append(f"--distdir={source.parent}")
        if not bzlmod:
            options.append("--config=workspace")
        workspace = Workspace(
            tmp_path_factory.mktemp("consumer") / "w", bazel=bazel, options=options
        )
        if bzlmod:
            workspace.write("WORKSPACE.bzlmod", "")
            workspace.write("MODULE.bazel", MODULE.format(kind=kind, where=where))
        else:
            workspace.write("WORKSPACE", WORKSPACE.format(where=where))
        workspace.write("own/BUILD", OWN.format(python=sys.executable))
        return workspace

    return make


OWN = """
load("@rules_tessera//rules:defs.bzl", "tessera_python")
tessera_python(name = "python", interpreter_path = "{python}", visibility = ["//visibility:public"])
"""

MODULE = """
bazel_dep(name = "rules_python", version = "0.22.1")
bazel_dep(name = "rules_cc", version = "0.2.14")
bazel_dep(name = "rules_tessera")
{kind}_override(module_name = "rules_tessera", {where})
"""

WORKSPACE = """
load("@bazel_tools//tools/build_defs/repo:http.bzl", "http_archive")
http_archive(name = "rules_tessera", {where})
load("@rules_tessera//toolchain:repositories.bzl", "tessera_repositories")
tessera_repositories()
register_toolchains("@rules_tessera//:toolchain")
"""
