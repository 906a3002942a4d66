"""The errors that reach a caller. Each matches one of the command line's exit statuses."""

from typing import Any


class TesseraError(Exception):
    """Tessera refused the program or could not run. The message is its report."""


class VerificationError(TesseraError, AssertionError):
    """The kernel is wrong. `report` is the object that `tessera verify --json` prints."""

    def __init__(self, message: str, report: dict[str, Any]) -> None:
        super().__init__(message)
        self.report = report


class InconclusiveError(TesseraError):
    """Something was not modelled, or a budget ran out. `report` is empty unless a proof said so."""

    def __init__(self, message: str, report: dict[str, Any] | None = None) -> None:
        super().__init__(message)
        self.report = report or {}


class UnsupportedJaxError(TesseraError):
    """The installed JAX is too old, or lacks something that Tessera uses. Its status is 2."""


class UnsupportedError(Exception):
    """The program is valid, but Tessera does not model it. A caller gets an InconclusiveError."""

    def __init__(self, message: str, place: dict[str, Any] | None = None) -> None:
        super().__init__(message)
        self.place = place or {}
