"""Mutants of JAX's matmul and attention; see mutants.py."""

import pytest

from tests.ptx_proofs import mutants

# Each goes round its ring of stages more than twice.
SIZES = {
    "matmul": {"m": 128, "n": 256, "k": 320, "tile_n": 64, "stages": 2},
    "attention": {"length": 384, "heads": 1, "depth": 64, "block_kv": 64},
}


@pytest.mark.parametrize("kernel", SIZES)
def test_every_mutant_is_reported_or_harmless(tmp_path, kernel):
    defines = [f"-D{name}={value}" for name, value in {"kernel": kernel, **SIZES[kernel]}.items()]
    mutants.check("tests/ptx_proofs/shipped.py", tmp_path, *defines)
