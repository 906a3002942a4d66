"""Kernels that manage their own warpgroups, barriers and clusters."""

import numpy as np

from tests.harness import cli
from tests.hopper.kernels import TYPES, check, defines, integers, product, write

X = integers((128, 64), np.float16)


def test_matmul(tmp_path):
    a, b = integers((200, 328), TYPES["bf16"], 1), integers((328, 264), TYPES["bf16"], 2)
    flags = defines(M=200, N=264, K=328)
    check("examples/hopper/explicit_matmul.tes", tmp_path, [a, b], [product(a, b)], *flags)


def test_each_parallel_step_has_a_block_and_fresh_barriers(tmp_path):
    source = """kernel k(x: f16[128, 64]) -> (y: f16[128, 64]) {
  scratch s: f16[32, 64], landed: barrier
  parallel i in 4 {
    arrive(landed, bytes = s.bytes)
    tma_load(x[i * 32 +: 32], s, landed)
    wait(landed, 0)
    s[...] = s * 2
    tma_store(s, y[i * 32 +: 32])
    tma_store_wait()
  }
}"""
    check(write(tmp_path, source), tmp_path, [X], [2 * X])


def test_warpgroups_trade_tiles(tmp_path):
    source = """kernel k(x: f16[128, 64]) -> (y: f16[128, 64]) warpgroups 2 {
  scratch s: f16[2, 64, 64] swizzle 64
  let me = warpgroup_id()
  s[me] = x[me * 64 +: 64]
  sync_block()
  y[me * 64 +: 64] = s[1 - me]
}"""
    check(write(tmp_path, source), tmp_path, [X], [np.roll(X, 64, 0)])


def test_a_tile_beyond_one_box_at_a_promised_column(tmp_path):
    source = """kernel k(x: f32[520, 8], z: f32[2, 1100], at: i32[1])
    -> (y: f32[512, 8], w: f32[2, 1024]) {
  scratch tall: f32[512, 8], wide: f32[2, 1024], landed: barrier
  arrive(landed, bytes = tall.bytes + wide.bytes)
  tma_load(x[at[0] +: 512], tall, landed)
  tma_load(z[:, multiple_of(at[0], 4) +: 1024], wide, landed)
  wait(landed, 0)
  y[...] = tall
  w[...] = wide
}"""
    x, z = integers((520, 8), np.float32, limit=99), integers((2, 1100), np.float32, limit=99)
    inputs = [x, z, np.array([4], np.int32)]
    check(write(tmp_path, source), tmp_path, inputs, [x[4:516], z[:, 4:1028]])


MULTICAST = """kernel k(x: f16[128, 64]) -> (y: f16[2, 128, 64]) grid [2] cluster 2 {
  scratch s: f16[64, 64], filled: barrier, freed: barrier arrivals ARRIVALS
  let me = block_id()
  for half in 2 {
    wait(freed, 1 - half)
    arrive(filled, bytes = s.bytes)
    tma_load(x[half * 64 + me * 32 +: 32], s[me * 32 +: 32], filled, multicast = true)
    wait(filled, half)
    y[me, half * 64 +: 64] = s
    arrive(freed, multicast = ARRIVALS > 1)
  }
}"""


def test_multicast(tmp_path):
    source = write(tmp_path, MULTICAST.replace("ARRIVALS", "2"))
    check(source, tmp_path, [X], [np.stack([X, X])])


def test_multicast_must_wait_for_the_other_block(tmp_path):
    report = cli.verify(write(tmp_path, MULTICAST.replace("ARRIVALS", "1")), target="gpu_h100")
    assert report["verdict"] == "race", report["text"]
    assert 7 in cli.lines_named(report)
