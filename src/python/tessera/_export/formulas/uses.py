"""What a rule is given."""

import dataclasses
from collections.abc import Callable, Sequence

from tessera import _stablehlo as hlo
from tessera._export.formulas.nodes import Array, Shape
from tessera._stablehlo import Op


@dataclasses.dataclass
class Use:
    """One execution of an op, whose results are not empty and have types that are modelled."""

    op: Op
    operands: list[Array]
    # Runs the op's region, which is written for scalars, on each element of arrays of one shape.
    run_region: Callable[[Sequence[Array]], list[Array]]

    @property
    def shape(self) -> Shape:
        return hlo.shape_of(self.op.results[0])

    @property
    def dtype(self) -> str:
        return str(hlo.type_of(self.op.results[0])["dtype"])

    def ints(self, name: str) -> list[int]:
        return hlo.ints(self.op, name)


Rule = Callable[[Use], Array | list[Array]]
