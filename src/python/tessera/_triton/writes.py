"""Which of a kernel's parameters it may write through, read off its Triton GPU IR.

The answer only chooses between `in` and `inout`. The emulator refuses a write to an `in` array, so
a mistake here could not pass unseen.
"""

import re

_VALUE = r"%[\w$.\-]+"
_OP = re.compile(rf'^\s*(?:({_VALUE})[^=]*= )?"?([a-z_]+\.[\w.]+)"?(.*)')
_WRITES = re.compile(
    r"tt\.(store|atomic_\w+|descriptor_(store|reduce|scatter))"
    r"|ttng\.async_tma_(copy_local_to_global|reduce|scatter)"
)
# The result points into the same array as the first operand.
_DERIVES = re.compile(
    r"tt\.(addptr|splat|broadcast|expand_dims|bitcast|reshape|trans)|ttg\.convert_layout"
)
_HIDES = re.compile(
    r"tt\.(ptr_to_int|call|elementwise_inline_asm|extern_elementwise)|ttng\.tensormap_create"
)


def written_parameters(ir: str) -> set[int] | None:
    """Their positions, or None if any may be written."""
    roots: dict[str, int | None] = {}
    written = set()
    for line in ir.splitlines():
        # A name is bound again in a later region, by an op, a loop or a block.
        bound = re.findall(rf"({_VALUE})(?::| =|,(?=[^=(]* = ))", line)
        op = _OP.match(line)
        result, name, rest = op.groups() if op else (None, "", "")
        root = roots.get(first[0]) if (first := re.search(_VALUE, rest)) else None
        roots.update(dict.fromkeys(bound))
        if name == "tt.func" and rest.split()[0] == "public":
            roots = {each: i for i, each in enumerate(re.findall(rf"({_VALUE}):", rest))}
        elif result and _DERIVES.fullmatch(name):
            roots[result] = root
        elif _HIDES.fullmatch(name) and re.search(r"!tt\.(ptr|tensordesc)", rest):
            return None
        elif _WRITES.fullmatch(name):
            if root is None:
                return None
            written.add(root)
    return written if roots else None
