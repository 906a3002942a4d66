"""Runs the fragments in the reference pages, each with what its page takes for granted."""

import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from tests.harness import cli

ROOT = Path.cwd()
SMALL = "-DM=128", "-DN=256", "-DK=512"
DOUBLE = "kernel k(x: f32[8, 128] in VMEM) -> (y: f32[8, 128] in VMEM) { y[...] = x * 2.0 }"


def sample(page, part):
    blocks = re.findall(r"^```\w*\n(.*?)^```", (ROOT / "docs" / page).read_text(), re.M | re.S)
    (block,) = [block for block in blocks if part in block]
    return block


def shell(script, folder):
    prelude = """set -e
        tessera() { "$TESSERA" "$@"; }
        cc() { "$TESSERA_CC" $SANITIZER_FLAGS "$@"; }
    """
    done = subprocess.run(
        ["bash", "-c", prelude + script], cwd=folder, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout + done.stderr


@pytest.fixture(scope="module")
def release(tmp_path_factory):
    """An unpacked package of a small matmul."""
    folder = tmp_path_factory.mktemp("deployment")
    kernels = []
    for target in ("tpu_v5e", "gpu_h100"):
        cli.tessera(
            "compile", "examples/matmul.tes", *SMALL, "--target", target, "-o", folder / target
        )
        kernels += ["--kernel", folder / target / "matmul.json", "--unproved"]
    cli.tessera("package", "-o", folder / "release.tar.gz", *kernels)
    shutil.unpack_archive(folder / "release.tar.gz", folder / "release", filter="data")
    return folder / "release"


def test_making_a_package_by_hand(tmp_path):
    (tmp_path / "k.tes").write_text(DOUBLE)
    (tmp_path / "ref.py").write_text("def reference(x):\n    return 2 * x\n")
    script = sample("package.md", "tessera package").replace("[--json]", "--json >manifest.json")
    shell(script, tmp_path)
    (kernel,) = json.loads((tmp_path / "manifest.json").read_text())["kernels"]
    assert (kernel["proof"]["verdict"], kernel["tests"][0]["result"]) == ("ok", "passed")


def test_launching_from_c(release):
    include, body = sample("runtime.md", "matmul_load").split("\n", 1)
    (release / "main.c").write_text(
        f"#include <stdio.h>\n{include}\n"
        f"int main(void) {{ void *a = 0, *b = 0, *c = 0, *stream = 0; {body} }}\n"
    )
    shell(sample("package.md", "cc main.c"), release)
    emulated = f"LD_LIBRARY_PATH={ROOT / 'src/emulator'} ./a.out"
    assert "null" in shell(emulated, release).lower()


@pytest.mark.parametrize("page", ["package.md", "tpu.md"])
def test_loading_into_jax(release, page):
    # With no TPU to run on, the call is only lowered for one.
    script = (
        "import jax\n"
        "a, b = (jax.ShapeDtypeStruct(shape, 'bfloat16') for shape in [(128, 512), (512, 256)])\n"
        + sample(page, "tessera_jax.load").replace(
            "jax.jit(matmul)", "jax.export.export(jax.jit(matmul), platforms=['tpu'])"
        )
        + "assert 'tpu_custom_call' in c.mlir_module() and c.out_avals[0].shape == (128, 256)\n"
    )
    env = {**os.environ, "PYTHONPATH": str(release / "runtime")}
    subprocess.run([sys.executable, "-c", script], cwd=release.parent, env=env, check=True)


def test_running_on_the_emulator(tmp_path):
    shutil.copy("examples/matmul.tes", tmp_path)
    arrays = "import jax, numpy as np; [np.save(n, np.ones((256, 256), 'bfloat16')) for n in 'ab']"
    check = (
        "import jax, numpy as np; assert (np.load('out/out0.npy').view('bfloat16') == 256).all()"
    )
    script = sample("emulator.md", "--on emulator")
    shell(f'{sys.executable} -c "{arrays}"\n{script}{sys.executable} -c "{check}"', tmp_path)


def test_a_reference_in_c(tmp_path):
    (tmp_path / "k.tes").write_text(DOUBLE)
    (tmp_path / "reference.c").write_text(sample("rules.md", "void tessera_reference"))
    shell(
        f"cc reference.c {ROOT}/src/testing/reference_main.c -I{ROOT}/src/testing -o reference\n"
        "tessera compile k.tes --target tpu_v5e -o out\n"
        "tessera test out/k.json --reference ./reference -- k.tes --target tpu_v5e",
        tmp_path,
    )


def test_a_generator_of_inputs(tmp_path):
    (tmp_path / "generate.py").write_text(sample("rules.md", "def generate"))
    (tmp_path / "k.tes").write_text(
        "kernel k(i: i32[1] in SMEM, table: f32[4, 8, 128]) -> (y: f32[8, 128]) {\n"
        "  sync_copy(table[i[0]], y)\n}"
    )
    printed = shell(
        "tessera compile k.tes --target tpu_v5e -o out\n"
        "tessera inputs out/k.json --generator generate.py --seeds 3 -o sets\n"
        "tessera verify k.tes --target tpu_v5e $(sed 's/^/--in-set=/' sets/sets.txt)",
        tmp_path,
    )
    assert "k: ok" in printed


def test_waivers_are_well_formed(tmp_path):
    (tmp_path / "k.tes").write_text(DOUBLE)
    (tmp_path / "waivers").write_text(sample("verification.md", "because REASON"))
    flags = "--target", "tpu_v5e", "--waivers", tmp_path / "waivers"
    message = cli.tessera("verify", tmp_path / "k.tes", *flags, status=2).stderr
    assert len(re.findall("error: .*(covers nothing|no longer needed)", message)) == 3, message
