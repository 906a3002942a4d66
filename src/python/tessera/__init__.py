"""Tessera from Python: check and simulate Pallas kernels, and steer the verifier inside them."""

from tessera._api import (
    InconclusiveError,
    TesseraError,
    VerificationError,
    simulate,
    target,
    verify,
)
from tessera._controls import assume, assume_unwritten, define_model, pretend, skip

__all__ = [
    "InconclusiveError",
    "TesseraError",
    "VerificationError",
    "assume",
    "assume_unwritten",
    "define_model",
    "pretend",
    "simulate",
    "skip",
    "target",
    "verify",
]
