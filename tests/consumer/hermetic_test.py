"""The release does not depend on who builds it, where or when."""

import base64
import gzip
import hashlib
import os
import re
import shutil
import tarfile
from pathlib import Path

from workspace import CHECKOUT, Workspace, run, succeed

RELEASE = "//examples:release"


def system_tools():
    programs = "cc c++ gcc g++ cpp clang as ld ar python python3 spin ptxas".split()
    folders = ["/usr/include", "/usr/local/include", "/usr/lib/gcc", "/usr/lib/python3"]
    paths = [shutil.which(name, path=path) for name in programs for path in [None, os.defpath]]
    return sorted(
        {os.path.realpath(path) for path in paths + folders if path and os.path.exists(path)}
    )


def clone(repository, root, **options):
    succeed(["git", "clone", repository, root])
    return Workspace(root, bazelw=root / "bazelw", **options)


def sha256(path):
    return hashlib.sha256(Path(path).read_bytes()).hexdigest()


def test_another_user_with_no_network_and_no_system_tools(repository, release, tmp_path):
    cache = f"--disk_cache={tmp_path / 'cache'}"
    blocked = [f"--sandbox_block_path={path}" for path in system_tools()]
    env = {"USER": "other", "LC_ALL": "POSIX", "LANG": "tr_TR.UTF-8", "TZ": "Pacific/Kiritimati"}
    with clone(
        repository, tmp_path / "a/deeper/first", options=[cache, *blocked], env=env
    ) as first:
        isolate = ["unshare", "--map-user=4321", "--map-group=4321", "--net"]
        first.startup = [
            *isolate,
            "sh",
            "-c",
            'umask 077; exec "$@"',
            "sh",
            *first.startup,
            "--batch",
        ]
        first.bazel("build", RELEASE)
        assert sha256(first.root / "bazel-bin/examples/release.tar.gz") == sha256(release)

    with clone(repository, tmp_path / "second", options=[cache]) as second:
        spawns = second.spawns(RELEASE)
        assert len(spawns) > 100
        assert [spawn["targetLabel"] for spawn in spawns if not spawn["cacheHit"]] == []
        assert sha256(second.root / "bazel-bin/examples/release.tar.gz") == sha256(release)
        assert second.spawns(RELEASE) == []


def test_no_absolute_path_inside(release):
    contents = gzip.decompress(Path(release).read_bytes())
    bodies = re.findall(rb"\\22body\\22: ?\\22([\w+/=]+)", contents)
    assert len(bodies) >= 4
    everything = contents + b"".join(map(base64.b64decode, bodies))
    for part in [
        CHECKOUT,
        Path.home() / ".cache",
        "/tmp/",
        "execroot",
        "site-packages",
        "bazel-out",
    ]:
        assert str(part).encode() not in everything
    with tarfile.open(release) as archive:
        assert {(m.mtime, m.uid, m.gid, m.uname, m.mode) for m in archive} == {(0, 0, 0, "", 0o644)}


def test_planted_race_fails_the_build_and_shows_both_lines():
    result = run(["./bazelw", "build", "//examples:race"], cwd=CHECKOUT)
    assert result.returncode == 1 and "TesseraSpin" in result.stdout
    for code in ["start(pass)", "y[...] = inbox * 2.0"]:
        assert code in result.stdout
