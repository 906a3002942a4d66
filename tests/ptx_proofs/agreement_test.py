"""The verdict on seeded PTX programs is that of a search of all their schedules."""

import os
import random

from tests.ptx_proofs import bodies, schedules

SEEDS = range(
    0, int(os.environ.get("TESSERA_SEEDS", "400")), int(os.environ.get("TESSERA_SEED_STEP", "1"))
)


def test_seeded_programs(tmp_path):
    sound = 0
    for seed in SEEDS:
        program, counts = schedules.generate(random.Random(seed))
        fault = schedules.fault_of(program, counts)
        body = schedules.body(program, counts)
        report = bodies.verify(tmp_path, body, threads=32 * len(program), y="inout")
        context = f"seed {seed}: {fault}\n{program}\n{report['text']}"
        assert report["verdict"] != "inconclusive", context
        assert (report["verdict"] == "ok") == (fault is None), context
        sound += fault is None
    assert 0.2 < sound / len(SEEDS) < 0.8
