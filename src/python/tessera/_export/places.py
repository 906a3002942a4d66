"""The line of the user's code that a StableHLO op came from."""

import os
import re
import traceback
from collections.abc import Iterator
from typing import Any

from tessera import _files
from tessera._jax.private import is_internal_file
from tessera._json import Json
from tessera._stablehlo import Op


def _frames(location: Any) -> Iterator[Any]:
    """The file locations in a location, the innermost call first."""
    if str(location).startswith("loc(callsite"):
        yield from _frames(location.callee)
        yield from _frames(location.caller)
    elif re.match(r'loc\("(?:[^"\\]|\\.)*"\(', str(location)):
        yield from _frames(location.child_loc)
    elif re.match(r'loc\("(?:[^"\\]|\\.)*":\d', str(location)):
        yield location


def place_of(op: Op) -> Json:
    """The innermost frame that is not in JAX's internals, nor a call that led to this export."""
    callers = {
        (os.path.basename(frame.f_code.co_filename), line)
        for frame, line in traceback.walk_stack(None)
        if not frame.f_code.co_filename.startswith(_files.OURS)  # a user may have a graph.py too
    }
    for frame in _frames(op.location):
        if (os.path.basename(frame.filename), frame.start_line) in callers:
            break
        if not is_internal_file(frame.filename):
            return {"file": frame.filename, "line": frame.start_line, "column": frame.start_col + 1}
    return {}
