"""The type of a JSON object, which is how programs, requests and proofs travel to C and back."""

from typing import Any

Json = dict[str, Any]
