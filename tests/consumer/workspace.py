"""A Bazel workspace outside the checkout, with a server of its own."""

import json
import os
import shutil
import subprocess
from pathlib import Path

CHECKOUT = Path(__file__).resolve().parents[2]
CACHE = os.environ.get("TESSERA_CACHE", Path.home() / ".cache/tessera")
SAMPLES = Path(__file__).parent / "samples"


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
        """Copies a folder of samples/, whose BUILD file is named so that //... misses it."""
        shutil.copytree(SAMPLES / name, self.root / name)
        (self.root / name / "sample.BUILD").rename(self.root / name / "BUILD")

    def attempt(self, command, *arguments):
        options = [option for option in self.options if command != "query" or "distdir" in option]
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

    def repositories(self):
        """The pinned groups that it has fetched."""
        markers = self.output_root.glob("*/external/@*tessera_*.marker")
        return {marker.stem.rsplit("tessera_", 1)[1] for marker in markers}
