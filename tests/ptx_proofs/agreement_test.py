"""The verdict on seeded PTX programs is that of a search of all their schedules."""

import os
import random

from tests.ptx_proofs import bodies, schedules

SEEDS = range(
    0, int(os.environ.get("TESSERA_SEEDS", "400")), int(os.environ.get("TESSERA_SEED_STEP", "1"))
)


def false_alarms(folder, generate):
    """Checks that no faulty program is proved, and gives the reports on the sound ones."""
    sound, alarms = 0, []
    for seed in SEEDS:
        program, counts = generate(random.Random(seed))
        fault = schedules.fault_of(program, counts)
        body = schedules.body(program, counts)
        report = bodies.verify(folder, body, threads=32 * len(program), y="inout")
        context = f"seed {seed}: {fault}\n{program}\n{report['text']}"
        assert report["verdict"] != "inconclusive", context
        assert report["verdict"] != "ok" or not fault, context
        sound += not fault
        if not fault and report["verdict"] != "ok":
            alarms.append(context)
    assert 0.2 < sound / len(SEEDS) < 0.8
    return alarms


def test_warps_that_hand_over_work(tmp_path):
    assert not false_alarms(tmp_path, schedules.generate)


def test_the_parts_of_a_phase_in_any_order(tmp_path):
    alarms = false_alarms(tmp_path, schedules.generate_phase)
    assert all("before it expects these bytes" in alarm for alarm in alarms), alarms
    assert len(alarms) < len(SEEDS) / 50
