"""Barriers get the cluster's scope where global data passes between blocks, and only there.

The emulator faults where that scope is missing.
"""

import numpy as np
import pytest

from tests.hopper import kernels

X = kernels.integers((8, 128), np.float32, limit=100)
KERNEL = """kernel k(x: f32[8, 128], old: f32[8, 128])
    -> (y: f32[8, 128] aliases old, z: f32[8, 128]) grid [2] cluster 2 warpgroups 2 {{
  scratch ready: barrier, near: barrier, s: f32[8, 128]
  let first = block_id() == 0
  {}
}}"""
TELL = "arrive(ready, multicast = true)"
TAKE = "warpgroup(0) { wait(ready, 0); if !first { z[...] = y } }"

# Each has y and z as they end.
HAND_OVERS = {
    "write_then_read": (f"warpgroup(0) {{ if first {{ y[...] = x; {TELL} }} }}\n{TAKE}", X, X),
    "read_then_write": (
        f"""warpgroup(0) {{
              if first {{ z[...] = y; {TELL} }}
              wait(ready, 0)
              if !first {{ y[...] = x }}
            }}""",
        X,
        -X,
    ),
    "one_store_twice": (
        f"""warpgroup(0) {{
              if !first {{ wait(ready, 0) }}
              z[...] = x + f32(block_id())
              if first {{ {TELL} }}
            }}""",
        -X,
        X + 1,
    ),
    "through_another_warpgroup": (
        f"""warpgroup(0) {{ if first {{ y[...] = x; arrive(near) }} }}
            warpgroup(1) {{ if first {{ wait(near, 0); {TELL} }} }}
            {TAKE}""",
        X,
        X,
    ),
    "by_a_multicast_copy": (
        f"""warpgroup(0) {{
              arrive(ready, bytes = 4096)
              if first {{ y[...] = x; tma_load(x, s, ready, multicast = true) }}
            }}
            {TAKE}""",
        X,
        X,
    ),
    "by_a_tma_store": (
        f"""warpgroup(0) {{ if first {{ s[...] = x; tma_store(s, y); tma_store_wait(); {TELL} }} }}
            {TAKE}""",
        X,
        X,
    ),
}


@pytest.mark.parametrize("name", HAND_OVERS)
def test_hand_over(tmp_path, name):
    body, *expected = HAND_OVERS[name]
    kernels.check(kernels.write(tmp_path, KERNEL.format(body)), tmp_path, [X, -X], expected)
    assert ".acquire.cluster" in (tmp_path / "built/kernel.ptx").read_text()


def test_a_multicast_product_pays_for_no_scope(tmp_path):
    sizes = kernels.defines(M=256, N=256, K=256, CLUSTER=2)
    kernels.compile_kernel(kernels.MATMUL, tmp_path, *sizes)
    ptx = (tmp_path / "built/matmul.ptx").read_text()
    assert "multicast" in ptx
    assert ".acquire.cluster" not in ptx
    assert "arrive.release.cluster" not in ptx
