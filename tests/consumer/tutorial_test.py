"""The tutorial, word for word, and the BUILD files in the README and the rules' manual."""

import os
import re
import shutil

from workspace import CHECKOUT, Workspace

from tests.harness import manual


def test_the_tutorial_and_the_rules_sample(dist, tmp_path):
    root = tmp_path / "empty"
    with Workspace(root, bazelw=root / "tessera/bazelw") as workspace:
        shutil.copy(dist, root / "dist.tar.gz")
        # The tutorial's commands must reach the server that this test shuts down.
        options = [word for word in workspace.startup[1:] if word != "--nohome_rc"]
        workspace.write(".bazelrc", f"startup {' '.join(options)}\n")
        manual.follow(CHECKOUT / "docs/tutorial.md", root, os.environ)
        assert (root / "bazel-bin/neighbours/tpu_v5e/neighbours.verify.html").exists()

        sample = re.search(r"```python\n(.*?)```", (CHECKOUT / "docs/rules.md").read_text(), re.S)
        workspace.write("sample/BUILD", sample[1])
        workspace.write("sample/matmul.tes", (CHECKOUT / "examples/matmul.tes").read_text())
        workspace.write(
            "sample/reference.py",
            "def reference(a, b):\n    return a.astype('f4') @ b.astype('f4')\n",
        )
        workspace.bazel("build", "//sample:release")

        loads = sample[1].partition("\n")[0]
        readme = re.search(r"```python\n(.*?)```", (CHECKOUT / "README.md").read_text(), re.S)
        workspace.write("sample/BUILD", f"{loads}\n{readme[1]}")
        workspace.bazel("build", "//sample:all")
