"""The generated header builds with a plain C compiler, and launches through the runtime."""

import os
import subprocess
from pathlib import Path

import pytest

from tests.hopper import kernels

# Every name here is also one of C's or of the runtime's.
KERNEL = """
kernel int(stream: f32[64, 8], module: f32[64, 8], error: f32[64, 64])
    -> (buffers: f32[64, 64] aliases error) {
  buffers[...] = error + dot(stream, module, transpose_b = true)
}"""

PROGRAM = """
#include <dlfcn.h>
#include <stdio.h>

#include "NAME.h"

typedef int allocate_t(void**, size_t);
typedef int copy_t(void*, const void*, size_t);

static float a[64 * 8], b[64 * 8], c[64 * 64];

static float* on_device(void* driver, const float* array, size_t bytes) {
  void* address = NULL;
  ((allocate_t*)dlsym(driver, "cuMemAlloc_v2"))(&address, bytes);
  ((copy_t*)dlsym(driver, "cuMemcpyHtoD_v2"))(address, array, bytes);
  return address;
}

int main(void) {
  for (int i = 0; i < 64 * 8; i++) a[i] = i / 8, b[i] = 2;
  for (int i = 0; i < 64 * 64; i++) c[i] = 1;
  tessera_module_t* module;
  tessera_error_t error;
  if (PREFIX_load(&module, &error)) return puts(error.message);
  void* driver = dlopen("libcuda.so.1", RTLD_NOW);
  void* context;
  ((int (*)(void**, int))dlsym(driver, "cuDevicePrimaryCtxRetain"))(&context, 0);
  ((int (*)(void*))dlsym(driver, "cuCtxPushCurrent_v2"))(context);
  float* result = on_device(driver, c, sizeof c);
  if (PREFIX_launch(module, on_device(driver, a, sizeof a), on_device(driver, b, sizeof b), result,
                    NULL, &error)) {
    return puts(error.message);
  }
  ((copy_t*)dlsym(driver, "cuMemcpyDtoH_v2"))(c, result, sizeof c);
  printf("%g %g", c[0], c[64 * 64 - 1]);
  tessera_unload(module);
  return 0;
}"""


@pytest.mark.parametrize(("name", "prefix"), [("2-d", "k2_d"), ("tessera", "tessera_")])
def test_launch(tmp_path, name, prefix):
    source = tmp_path / f"{name}.tes"
    source.write_text(KERNEL)
    kernels.compile_kernel(source, tmp_path)
    (tmp_path / "main.c").write_text(PROGRAM.replace("NAME", name).replace("PREFIX", prefix))
    flags = ["-std=c99", "-Wall", "-Wextra", "-Werror", "-Isrc/runtime", f"-I{tmp_path}/built"]
    flags += os.environ.get("SANITIZER_FLAGS", "").split()
    sources = [tmp_path / "main.c", "src/runtime/tessera_runtime.c"]
    program = tmp_path / "main"
    subprocess.run([os.environ["TESSERA_CC"], *flags, *sources, "-ldl", "-o", program], check=True)
    emulator = {"LD_LIBRARY_PATH": str(Path("src/emulator").absolute())}
    done = subprocess.run([program], env=emulator, capture_output=True, text=True, check=False)
    assert done.stdout == f"1 {1 + 8 * 63 * 2}", done.stderr
