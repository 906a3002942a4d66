"""Whether the host's Python does nothing after a launch but hand its arrays back.

Then it cannot launch again or decide anything, whatever the results are, so a proof need not
compute them. This reads the bytecode that is left to run, and says no to all that it does not know.
"""

import dis
import re
import sys
from types import FrameType

from tessera._triton import driver

_MOVES = re.compile(
    r"NOP|POP_TOP|PRECALL|KW_NAMES|EXTENDED_ARG|UNPACK_SEQUENCE|STORE_ATTR|BINARY_SUBSCR|BINARY_SLICE"
    r"|(LOAD|STORE)_(FAST\w*|DEREF|CONST|SMALL_INT)|LOAD_GLOBAL|BUILD_(TUPLE|LIST|SLICE|MAP|CONST_KEY_MAP)"
)
_FIELDS = ("T", "dtype", "shape")
_METHODS = (
    "astype",
    "contiguous",
    "reshape",
    "save_for_backward",
    "squeeze",
    "sum",
    "to",
    "transpose",
    "view",
)


def _only_returns(frame: FrameType) -> bool:
    methods = 0  # that are loaded, and not called yet
    for instruction in dis.get_instructions(frame.f_code):
        name = instruction.opname
        is_attribute = name in ("LOAD_ATTR", "LOAD_METHOD")
        if instruction.offset <= frame.f_lasti or _MOVES.fullmatch(name):
            continue
        if name.startswith("RETURN_"):
            return True
        if is_attribute and instruction.argval in _METHODS:
            methods += 1
        elif name in ("CALL", "CALL_KW") and methods:
            methods -= 1
        elif not (is_attribute and instruction.argval in _FIELDS):
            return False
    return False


def is_last(outermost: FrameType) -> bool:
    """Judges the user's frames between this call and `outermost`."""
    frame: FrameType | None = sys._getframe()
    while frame and frame is not outermost:
        if not driver.is_framework(frame.f_code.co_filename) and not _only_returns(frame):
            return False
        frame = frame.f_back
    return frame is outermost
