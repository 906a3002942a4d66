"""A warpgroup that asks for registers waits for them, whoever else asks first."""

import numpy as np
import pytest

from tests.harness import cli
from tests.hopper import kernels

# Four warpgroups start with 128 registers each.
KERNEL = """kernel k(x: f32[8, 128]) -> (y: f32[2, 8, 128]) grid [2] cluster 2 warpgroups 4 {{
  scratch go: barrier, next: barrier, s: f32[8, 128]
  {}
  warpgroup(0) {{ y[block_id()] = x }}
}}"""


def role(first, registers, body=""):
    return f"warpgroup({first}, registers = {registers}) {{ {body} }}\n"


def before(first, body):
    return f"warpgroup({first}) {{ {body} }}\n"


WAIT, ARRIVE = "wait(go, 0)", "arrive(go)"
FROM_BLOCK_0 = "if block_id() == 0 { arrive(go, multicast = true) }"

ROLES = {
    "given_at_once": ("ok", role(3, 24) + role(0, 232)),
    "given_after_the_arrival": ("deadlock", before(3, WAIT) + role(3, 24) + role(0, 232, ARRIVE)),
    "given_after_an_earlier_arrival": (
        "ok",
        before(0, ARRIVE) + before(3, WAIT) + role(3, 24) + role(0, 232),
    ),
    "given_after_a_sync": ("deadlock", role(0, 232) + "sync_block()\n" + role(3, 24)),
    "given_after_a_relay": (
        "deadlock",
        role(0, 232, ARRIVE)
        + before(1, f"{WAIT}; arrive(next)")
        + before(3, "wait(next, 0)")
        + role(3, 24),
    ),
    "given_after_a_copy": (
        "deadlock",
        role(0, 232, "tma_load(x, s, go)")
        + before(3, f"arrive(go, bytes = 4096); {WAIT}")
        + role(3, 24),
    ),
    "the_first_gift_is_enough": (
        "ok",
        role(3, 24) + role(0, 232, ARRIVE) + before(2, WAIT) + role(2, 24),
    ),
    "another_may_take_the_first_gift": (
        "deadlock",
        role(3, 24) + role(0, 232, ARRIVE) + role(1, 232) + before(2, WAIT) + role(2, 24),
    ),
    "the_other_asks_later": (
        "ok",
        role(3, 24)
        + role(0, 232, ARRIVE)
        + before(1, WAIT)
        + role(1, 232)
        + before(2, WAIT)
        + role(2, 24),
    ),
    "each_block_waits_for_the_first": (
        "deadlock",
        role(0, 232, FROM_BLOCK_0) + before(3, WAIT) + role(3, 24),
    ),
    "the_second_block_waits_for_the_first": (
        "ok",
        role(0, 232, FROM_BLOCK_0) + before(3, f"if block_id() == 1 {{ {WAIT} }}") + role(3, 24),
    ),
    "registers_order_no_memory": (
        "race",
        before(3, "s[...] = 1.0") + role(3, 24) + role(0, 232, "s[...] = 2.0"),
    ),
}


@pytest.mark.parametrize("name", ROLES)
def test_verdict(tmp_path, name):
    verdict, roles = ROLES[name]
    source = kernels.write(tmp_path, KERNEL.format(roles))
    report = cli.verify(source, target="gpu_h100")
    assert report["verdict"] == verdict, report["text"]
    flags = cli.input_flags(tmp_path, [np.ones((8, 128), np.float32)])
    command = ["run", source, "--target", "gpu_h100", "--on", "emulator", "-o", tmp_path / "out"]
    # The emulator takes one order of granting, in which warpgroup 0 is first.
    shows = verdict != "ok" and name != "another_may_take_the_first_gift"
    done = cli.tessera(*command, *flags, status=int(shows))
    assert not shows or verdict in done.stderr
