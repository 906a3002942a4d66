"""A Bazel workspace outside the checkout, with a server of its own."""

import json
import os
import shutil
import subprocess
from pathlib import Path

CHECKOUT = Path(__file__).resolve().parents[2]
CACHE = os.environ.get("TESSERA_CACHE", Path.home() / ".cache/tessera")
SAMPLES = Path(__file__).parent / "samples"

HARDWARE = "--@rules_tessera//rules:hardware"
PYTHON = "--@rules_tessera//rules:python"
# The Python that runs these tests, by its path. No sandbox has to link its thousands of files.
OWN_PYTHON = f"{PYTHON}=//own:python"

# Offline there is no rules_cc to find the system's compiler.
PINNED_CC = [
    "--extra_toolchains=@rules_tessera//toolchain:pinned_cc",
    "--repo_env=BAZEL_DO_NOT_DETECT_CPP_TOOLCHAIN=1",
]


def run(command, **options):
    """Returns the finished process, with both streams in `stdout`."""
    return subprocess.run(
        command,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        timeout=1800,
        **options,
    )


def succeed(command, **options):
    result = run(command, **options)
    assert result.returncode == 0, result.stdout
    return result.stdout


def installed(group):
    """The folder of a pinned group."""
    trim = Path(f"third_party/repos/{group}.sh")
    fetch = ["toolchain/fetch.sh", f"third_party/locks/{group}.lock", CACHE]
    output = succeed([*fetch, trim] if (CHECKOUT / trim).exists() else fetch, cwd=CHECKOUT)
    return Path(output.splitlines()[-1])


def results(output):
    """From a test's name to PASSED, FAILED or SKIPPED."""
    rows = [line.replace("(cached)", "").split() for line in output.splitlines()]
    return {row[0].split(":")[1]: row[1] for row in rows if len(row) > 1 and row[0][:2] == "//"}


def _loads(option):
    """Whether an option says where repositories come from, which `query` must know too."""
    return option.startswith(("--distdir", "--registry", "--config=workspace", "--repo_env"))


class Workspace:
    def __init__(self, root, bazelw=CHECKOUT / "bazelw", bazel="bazel", options=(), env=None):
        self.root = root
        self.output_root = root.with_name(root.name + "-output")
        self.startup = [
            bazelw,
            "--nohome_rc",
            f"--output_user_root={self.output_root}",
            "--max_idle_secs=300",
            "--host_jvm_args=-XX:TieredStopAtLevel=1",
            "--host_jvm_args=-XX:+UseSerialGC",
        ]
        self.options = ["--color=no", "--noshow_progress", *options]
        self.env = os.environ | {"TESSERA_BAZEL": bazel} | (env or {})
        root.mkdir(parents=True, exist_ok=True)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        run([*self.startup, "shutdown"], cwd=self.root, env=self.env)
        run(["chmod", "-R", "u+w", self.output_root])
        shutil.rmtree(self.output_root)

    def write(self, name, text):
        (self.root / name).parent.mkdir(parents=True, exist_ok=True)
        (self.root / name).write_text(text)

    def add_sample(self, name):
        shutil.copytree(SAMPLES / name, self.root / Path(name).name)

    def add_pip_repository(self, name, folder):
        """Makes `@NAME//:pkg` of the `site-packages` in a folder."""
        build = json.dumps((SAMPLES / "python/wheel.BUILD").read_text())
        call = f'(name = "{name}", path = "{folder}", build_file_content = {build})\n'
        rule = '"@bazel_tools//tools/build_defs/repo:local.bzl", "new_local_repository"'
        if "--config=workspace" in self.options:
            file, text = "WORKSPACE", f"new_local_repository{call}"
        else:
            file, text = "MODULE.bazel", f"{name} = use_repo_rule({rule})\n{name}{call}"
        self.write(file, (self.root / file).read_text() + text)

    def attempt(self, command, *arguments):
        options = [option for option in self.options if command != "query" or _loads(option)]
        return run([*self.startup, command, *options, *arguments], cwd=self.root, env=self.env)

    def bazel(self, command, *arguments):
        result = self.attempt(command, *arguments)
        assert result.returncode == 0, result.stdout
        return result.stdout

    def failure(self, command, *arguments):
        result = self.attempt(command, *arguments)
        assert result.returncode != 0, result.stdout
        return result.stdout

    def spawns(self, *arguments):
        """Builds, and returns Bazel's record of each program that it ran or found in a cache."""
        log = self.output_root / "spawns.json"
        self.output_root.mkdir(exist_ok=True)
        self.bazel("build", f"--execution_log_json_file={log}", *arguments)
        return json.loads("[" + log.read_text().replace("\n}{", "\n},{") + "]")

    def actions(self, expression, *options):
        """Returns the actions that `aquery` finds. Nothing is built."""
        output = self.bazel("aquery", "--output=jsonproto", expression, *options)
        graph, _ = json.JSONDecoder().raw_decode(output, output.index("\n{") + 1)
        tools = {entry["id"] for entry in graph["configuration"] if entry.get("isTool")}
        return [
            action | {"isTool": action["configurationId"] in tools} for action in graph["actions"]
        ]

    def names(self, expression):
        """Returns the names of the targets that `query` finds."""
        lines = self.bazel("query", expression).splitlines()
        return {line.split(":")[1] for line in lines if line.startswith("//")}

    def repositories(self):
        """The pinned groups that it has fetched."""
        markers = self.output_root.glob("*/external/@*tessera_*.marker")
        return {marker.stem.rsplit("tessera_", 1)[1] for marker in markers} - {"compat"}
