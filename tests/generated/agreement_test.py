"""NumPy, the machine for a TPU, the machine for Hopper and the emulator agree on seeded kernels.

$TESSERA_SEEDS says how many to try of each kind, from $TESSERA_FIRST_SEED on.
"""

import os

import pytest

from tests.generated import arithmetic, case, movement

FIRST = int(os.environ.get("TESSERA_FIRST_SEED", "0"))
SEEDS = range(FIRST, FIRST + int(os.environ.get("TESSERA_SEEDS", "30")))


@pytest.mark.parametrize("name", arithmetic.TYPES)
def test_every_operation(tmp_path, name):
    case.check(arithmetic.every_operation(name), tmp_path)


def test_approximate_functions(tmp_path):
    case.check(arithmetic.approximate_functions(), tmp_path)


@pytest.mark.parametrize("seed", SEEDS)
def test_arithmetic(tmp_path, seed):
    case.check(arithmetic.generate(seed), tmp_path)


@pytest.mark.parametrize("seed", SEEDS)
def test_movement(tmp_path, seed):
    case.check(movement.generate(seed), tmp_path)
