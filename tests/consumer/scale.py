"""Prints how build time grows with the number of kernel targets: `.ci/run scale`."""

import tempfile
import time
from pathlib import Path

from workspace import CHECKOUT, Workspace, succeed

BUILD = """
load("@rules_tessera//rules:defs.bzl", "tessera_kernel")
[
    tessera_kernel(
        name = "all_gather_%d" % i,
        src = "all_gather.tes",
        params = {{"ROWS": str(8 * (i + 1))}},
        targets = ["tpu_v5e"],
    )
    for i in range({count})
]
"""


def seconds(workspace, *arguments):
    start = time.perf_counter()
    workspace.bazel("build", *arguments)
    return time.perf_counter() - start


def main(folder):
    succeed(["./bazelw", "build", "//:dist"], cwd=CHECKOUT)
    succeed(
        ["tar", "-xf", CHECKOUT / "bazel-bin/dist.tar.gz", "-C", folder, "--one-top-level=dist"]
    )
    with Workspace(folder / "kernels") as workspace:
        workspace.write("WORKSPACE.bzlmod", "")
        workspace.write(
            "MODULE.bazel",
            'bazel_dep(name = "rules_tessera")\n'
            'local_path_override(module_name = "rules_tessera", path = "../dist")\n',
        )
        print("kernels  compiled and proved  nothing changed")
        # The first round starts the server and links the tools.
        for count in [5, 20, 200]:
            source = (CHECKOUT / "examples/tpu/all_gather.tes").read_text()
            workspace.write(f"k{count}/all_gather.tes", source)
            workspace.write(f"k{count}/BUILD", BUILD.format(count=count))
            first, again = (seconds(workspace, f"//k{count}:all") for _ in range(2))
            if count > 5:
                print(f"{count:7}  {first:17.1f} s  {again:13.2f} s")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as temporary:
        main(Path(temporary))
