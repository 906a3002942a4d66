"""One launch of PTX becomes a header and a package, with evidence that is bound to it."""

import json
import os
import subprocess
from pathlib import Path

import numpy as np
import pytest

from tests.harness import cli
from tests.ptx import launches
from tests.ptx.launches import TARGET

PROGRAM = """
#include <dlfcn.h>
#include <stdio.h>

#include "k.h"

typedef int copy_t(void*, const void*, size_t);

static float* on_device(void* driver, const float* array, size_t bytes) {
  void* address = NULL;
  ((int (*)(void**, size_t))dlsym(driver, "cuMemAlloc_v2"))(&address, bytes);
  ((copy_t*)dlsym(driver, "cuMemcpyHtoD_v2"))(address, array, bytes);
  return (float*)address;
}

int main(void) {
  float y[] = {0, 1, 2, 3, 4, 5, 6, 7}, x[] = {0, 1, 4, 9, 16, 25, 36, 49, 64, 81};
  tessera_module_t* module;
  tessera_error_t error;
  if (k_load(&module, &error)) return puts(error.message);
  void* driver = dlopen("libcuda.so.1", RTLD_NOW);
  ((int (*)(void*))dlsym(driver, "cuCtxPushCurrent_v2"))(tessera_context(module));
  float* result = on_device(driver, y, sizeof y);
  const float* input = on_device(driver, x, sizeof x);
  if (k_launch(module, result, input + 4, NULL, &error) != TESSERA_BAD_ARGUMENT) return 1;
  if (k_launch(module, result, input, NULL, &error)) return puts(error.message);
  ((copy_t*)dlsym(driver, "cuMemcpyDtoH_v2"))(y, result, sizeof y);
  for (int i = 0; i < 8; i++) printf("%g ", y[i]);
  tessera_unload(module);
  return 0;
}"""


def test_the_header_launches(tmp_path):
    source = launches.write(tmp_path, launches.AFFINE)
    cli.tessera("compile", source, *TARGET, "-o", tmp_path / "built")
    assert (tmp_path / "built/k.ptx").read_text() == source.read_text()
    assert (tmp_path / "built/k.cubin").read_bytes().startswith(b"\x7fELF")
    (tmp_path / "main.c").write_text(PROGRAM)
    cc = [os.environ["TESSERA_CC"], "-Wall", "-Wextra", "-Werror", "-Isrc/runtime"]
    cc += [f"-I{tmp_path}/built", *os.environ.get("SANITIZER_FLAGS", "").split()]
    subprocess.run([*cc, "-xc++", "-fsyntax-only", tmp_path / "main.c"], check=True)
    sources = [tmp_path / "main.c", "src/runtime/tessera_runtime.c"]
    subprocess.run([*cc, "-std=c99", *sources, "-ldl", "-o", tmp_path / "main"], check=True)
    emulator = {"LD_LIBRARY_PATH": str(Path("src/emulator").absolute())}
    done = subprocess.run([tmp_path / "main"], env=emulator, capture_output=True, check=True)
    expected = launches.affine(np.arange(8), np.arange(10) ** 2)
    assert [float(word) for word in done.stdout.split()] == expected.tolist()


def test_the_sources_are_not_replaced(tmp_path):
    source = launches.write(tmp_path, launches.AFFINE)
    error = cli.tessera("compile", source, *TARGET, "-o", tmp_path, status=2).stderr
    assert "would replace the source" in error


@pytest.mark.parametrize("change", [None, "ptx", "description"])
def test_a_proof_is_bound_to_the_ptx_and_the_description(tmp_path, change):
    source = launches.write(tmp_path, launches.add_one())
    proof, record, built = tmp_path / "proof.json", tmp_path / "record.json", tmp_path / "built"
    cli.tessera("verify", source, *TARGET, "--proof", proof)
    if change:
        ptx = launches.PTX.read_text() + "\n" * (change == "ptx")
        launches.write(tmp_path, launches.add_one(64 + (change == "description")), ptx)
    cli.tessera("compile", source, *TARGET, "-o", built)
    x = np.arange(64, dtype=np.int32)
    np.save(tmp_path / "y.npy", x + 1)
    case = [*cli.input_flags(tmp_path, [x]), "--expected", tmp_path / "y.npy", "--record", record]
    cli.tessera("test", built / "k.json", *case, "--", source, *TARGET)
    evidence = ["--kernel", built / "k.json", "--proof", proof, "--test", record]
    done = cli.tessera("package", "-o", tmp_path / "k.tar.gz", *evidence, status=2 if change else 0)
    if change:
        assert "about other code" in done.stderr
        return
    (kernel,) = json.loads(cli.tessera("inspect", tmp_path / "k.tar.gz", "--json").stdout)[
        "kernels"
    ]
    assert kernel["proof"]["binding"] == kernel["tests"][0]["binding"] == "bound"
    # What ships is a source again, of the same code.
    assert launches.verify(built / "k.ptx")["code_sha256"] == kernel["code_sha256"]


def test_an_exported_launch_compiles(tmp_path):
    program = launches.Program()
    source = program.write(tmp_path, program.launch(launches.add_one(), program.input("x")))
    cli.tessera("compile", source, *TARGET, "-o", tmp_path)
    assert "const int32_t* in_x," in (tmp_path / "program.h").read_text()


@pytest.mark.parametrize("excess", ["a second launch", "work outside the kernel"])
def test_more_than_a_launch_is_only_described(tmp_path, excess):
    program = launches.Program()
    y = program.launch(launches.REVERSED)
    y = program.launch(launches.add_one(), y) if "launch" in excess else program.first(8, y)
    command = ["compile", program.write(tmp_path, y), *TARGET, "-o", tmp_path / "built"]
    assert excess in cli.tessera(*command, status=2).stderr
    assert not (tmp_path / "built").exists()
    cli.tessera(*command, "--or-describe")
    assert (tmp_path / "built/program.h").read_text().startswith("#error")
    kernel = ["--kernel", tmp_path / "built/program.json", "--unproved"]
    assert excess in cli.tessera("package", "-o", tmp_path / "p.tar.gz", *kernel, status=2).stderr
