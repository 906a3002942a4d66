"""Kernels that compute: every operator and conversion, on every type, over its edge values.

Each expression is made twice, as text and as NumPy's result.
"""

import functools
import math
import operator
import random
from dataclasses import dataclass, replace

import ml_dtypes
import numpy as np

from tests.generated.case import HOPPER, Case

SHAPE = (32, 128)
TYPES = {
    "i4": ml_dtypes.int4,
    "u4": ml_dtypes.uint4,
    "i8": np.int8,
    "u8": np.uint8,
    "i16": np.int16,
    "u16": np.uint16,
    "i32": np.int32,
    "u32": np.uint32,
    "f4e2m1fn": ml_dtypes.float4_e2m1fn,
    "f8e4m3fn": ml_dtypes.float8_e4m3fn,
    "f8e5m2": ml_dtypes.float8_e5m2,
    "f16": np.float16,
    "bf16": ml_dtypes.bfloat16,
    "f32": np.float32,
}
ON_BOTH = ["i8", "u8", "i16", "u16", "i32", "u32", "bf16", "f32"]
COMPARISONS = {
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
    "==": operator.eq,
    "!=": operator.ne,
}
BITWISE = {"&": operator.and_, "|": operator.or_, "^": operator.xor}
ARITHMETIC = {"+": operator.add, "-": operator.sub, "*": operator.mul}


def is_float(name):
    return name[0] in "fb" and name != "bool"


def limits(name):
    return (ml_dtypes.finfo if is_float(name) else ml_dtypes.iinfo)(TYPES[name])


@dataclass
class Value:
    text: str
    type: str
    numbers: np.ndarray  # as bool, int64 or float32
    may_fuse: bool = False  # a product, which Hopper need not round before a sum


def value(text, name, numbers, may_fuse=False):
    """Wraps or rounds `numbers` to the type."""
    numbers = np.broadcast_to(numbers, SHAPE)
    if name == "bool":
        return Value(text, name, numbers)
    if is_float(name):
        rounded = numbers.astype(np.float32).astype(TYPES[name])
        return Value(text, name, rounded.astype(np.float32), may_fuse and name == "f32")
    low = int(limits(name).min)
    return Value(text, name, (numbers.astype(np.int64) - low) % 2 ** limits(name).bits + low)


def edge_values(name):
    info = limits(name)
    if is_float(name):
        sizes = [0, 0.5, 1, 1.5, 2.5, 127, 128, 255, 2.0**31, 2.0**32, np.inf]
        sizes += [float(x) for x in (info.smallest_subnormal, info.tiny, 1 + info.eps, info.max)]
        return [np.nan, *sizes, *(-float(size) for size in sizes)]
    low, high = int(info.min), int(info.max)
    halves = [high // 2, high // 2 + 1, 127, 128, 255, 256, 2**24 + 1]
    return [low, low + 1, -2, -1, 0, 1, 2, 3, 7, info.bits - 1, info.bits, *halves, high - 1, high]


def make_inputs(name, rng):
    """Two tiles that begin with every pair of edge values, and go on with random ones."""
    first, second = np.meshgrid(edge_values(name), edge_values(name))
    tiles = []
    for letter, edges in (("a", first), ("b", second)):
        if is_float(name):
            numbers = rng.standard_normal(SHAPE) * 4.0 ** rng.integers(-2, 9, SHAPE)
        else:
            numbers = rng.integers(0, 2**32, SHAPE) >> rng.integers(0, 32, SHAPE)
        numbers.flat[: edges.size] = edges.flat
        tiles.append(value(f"{letter}_{name}", name, numbers))
    return tiles


# --- Operations ----------------------------------------------------------------------------------


def infix(table, symbol, a, b):
    result = "bool" if table is COMPARISONS else a.type
    numbers = table[symbol](a.numbers, b.numbers)
    return value(f"({a.text} {symbol} {b.text})", result, numbers, may_fuse=symbol == "*")


def where(mask, a, b):
    numbers = np.where(mask.numbers, a.numbers, b.numbers)
    return value(
        f"where({mask.text}, {a.text}, {b.text})", a.type, numbers, a.may_fuse | b.may_fuse
    )


def extreme(name, a, b):
    numbers = (np.maximum if name == "max" else np.minimum)(a.numbers, b.numbers)
    takes_first = np.signbit(a.numbers) == (name == "min")
    of_equals = np.where(takes_first, a.numbers, b.numbers)
    numbers = np.where(a.numbers == b.numbers, of_equals, numbers)
    return value(f"{name}({a.text}, {b.text})", a.type, numbers)


def divide(symbol, a, b):
    """Discards the elements that have no result."""
    if is_float(a.type):
        return value(f"({a.text} / {b.text})", a.type, a.numbers / b.numbers)
    text, is_defined = f"({b.text} != 0)", b.numbers != 0
    if a.type[0] == "i":
        text = f"({text} & (({a.text} != {a.type}.min) | ({b.text} != -1)))"
        is_defined &= (a.numbers != int(limits(a.type).min)) | (b.numbers != -1)
    divisor = np.where(is_defined, b.numbers, 1)
    rest = np.fmod(a.numbers, divisor)
    numbers = rest if symbol == "%" else (a.numbers - rest) // divisor
    result = value(f"({a.text} {symbol} {b.text})", a.type, numbers)
    return where(Value(text, "bool", is_defined), result, a)


def shift(symbol, a, b):
    mask = limits(a.type).bits - 1
    numbers = (operator.lshift if symbol == "<<" else operator.rshift)(a.numbers, b.numbers & mask)
    return value(f"({a.text} {symbol} ({b.text} & {mask}))", a.type, numbers)


def unary(text, function, a, _):
    return value(text.format(a.text), a.type, function(a.numbers), a.may_fuse)


def convert(name, a):
    """A float saturates at 32 bits, with NaN as zero, and then wraps."""
    numbers = a.numbers
    if name == "bool":
        numbers = numbers != 0
    elif is_float(a.type) and not is_float(name):
        wide = np.iinfo(np.uint32 if name == "u32" else np.int32)
        numbers = np.clip(np.nan_to_num(numbers.astype(np.float64)), wide.min, wide.max)
    return value(f"{name}({a.text})", name, numbers, a.may_fuse)


def reduce(kind, axis, a, _):
    numbers = getattr(a.numbers, kind)(axis, keepdims=True)
    if is_float(a.type):
        # Adding zero takes away the sign of a zero, which NumPy's extremes do not order.
        text = f"(reduce_{kind}({a.text}, {axis}) + zeros({a.type}{list(SHAPE)}))"
        return value(text, a.type, numbers + np.float32(0))
    return value(f"broadcast(reduce_{kind}({a.text}, {axis}), {list(SHAPE)})", a.type, numbers)


def join(axis, a, b):
    """The second half of one, and the first of the other."""
    half, before = SHAPE[axis] // 2, ":, " * axis
    text = f"concat([{a.text}[{before}{half}:], {b.text}[{before}:{half}]], {axis})"
    halves = np.split(a.numbers, 2, axis)[1], np.split(b.numbers, 2, axis)[0]
    return value(text, a.type, np.concatenate(halves, axis), a.may_fuse | b.may_fuse)


def element(row, column, a):
    return value(f"{a.text}[{row}, {column}]", a.type, a.numbers[row, column])


def bitcast(a):
    """Of a float that is no NaN, whose bits are open."""
    name = f"i{limits(a.type).bits}"
    number = where(infix(COMPARISONS, "==", a, a), a, value(f"{a.type}(1)", a.type, np.array(1)))
    bits = number.numbers.astype(TYPES[a.type]).view(TYPES[name])
    return value(f"bitcast({number.text}, {name})", name, bits)


def tile_operations(name):
    """Functions of two tiles of the type that move elements."""
    bind = functools.partial
    shuffle = f"reshape(transpose({{}}), {list(SHAPE)})"
    found = [bind(join, 0), bind(join, 1), bind(unary, shuffle, lambda x: x.T.reshape(SHAPE))]
    if limits(name).bits >= 16:
        found += [bind(reduce, "max", 0), bind(reduce, "min", 1)]
        found += [] if is_float(name) else [bind(reduce, "sum", 1)]
    return found


def operations(name):
    """Functions of two scalars or tiles of the type."""
    bind = functools.partial
    found = [bind(infix, COMPARISONS, symbol) for symbol in COMPARISONS]
    found += [bind(infix, ARITHMETIC, symbol) for symbol in ARITHMETIC]
    found += [bind(extreme, "min"), bind(extreme, "max")]
    has_no_nan = name == "f4e2m1fn"
    found += [] if has_no_nan else [bind(divide, "/")]
    found += [bind(unary, "(-{})", operator.neg), bind(unary, "abs({})", np.abs)]
    if is_float(name):
        functions = {"floor": np.floor, "ceil": np.ceil, "round": np.rint}
        functions |= {} if has_no_nan else {"sqrt": np.sqrt}
        return found + [bind(unary, f"{word}({{}})", f) for word, f in functions.items()]
    found += [bind(infix, BITWISE, symbol) for symbol in BITWISE]
    found += [bind(divide, "%"), bind(shift, "<<"), bind(shift, ">>")]
    return [*found, bind(unary, "(~{})", operator.invert)]


# --- Kernels -------------------------------------------------------------------------------------


def make_case(inputs, results):
    results = [convert("i32", result) if result.type == "bool" else result for result in results]
    types = {item.type for item in inputs + results}
    places = [] if "f16" in types else [("tpu_7x", "machine")]
    if types <= {*ON_BOTH, "f16", "f8e4m3fn", "f8e5m2"}:
        places += HOPPER
    arrays = ", ".join(f"{item.text}_in: {item.type}{list(SHAPE)}" for item in inputs)
    outputs = ", ".join(f"out{i}: {item.type}{list(SHAPE)}" for i, item in enumerate(results))
    lines = [f"let {item.text} = load({item.text}_in)" for item in inputs]
    lines += [f"out{i}[...] = {item.text}" for i, item in enumerate(results)]
    body = "\n    ".join(lines)
    text = f"kernel k({arrays}) -> ({outputs}) {{\n  parallel i in 1 {{\n    {body}\n  }}\n}}\n"
    given, expected = (
        [item.numbers.astype(TYPES[item.type]) for item in items] for items in (inputs, results)
    )
    return Case(text, given, expected, places)


@np.errstate(all="ignore")
def every_operation(name):
    """Each operation and each conversion once, straight on what was loaded."""
    a, b = make_inputs(name, np.random.default_rng(0))
    results = [operation(a, b) for operation in operations(name) + tile_operations(name)]
    results += [bitcast(a)] if name in ("f32", "bf16", "f16") else []
    return make_case([a, b], results + [convert(other, a) for other in [*ON_BOTH, "bool"]])


class Generator:
    def __init__(self, seed):
        self.dice = random.Random(seed)
        self.types = self.dice.sample(ON_BOTH + ["f16"] * (seed % 5 == 4), 3)
        self.of_scalars = seed % 3 == 2
        rng = np.random.default_rng(seed)
        self.inputs = [tile for name in self.types for tile in make_inputs(name, rng)]

    def leaf(self, name):
        tile = self.dice.choice([tile for tile in self.inputs if tile.type == name])
        if not self.of_scalars:
            return tile
        return element(self.dice.randrange(4), self.dice.randrange(SHAPE[1]), tile)

    def second_operand(self, name, depth):
        if self.dice.random() < 0.75:
            return self.expression(name, self.dice.randint(0, depth))
        number = value("", name, np.array(self.dice.choice(edge_values(name)))).numbers.flat[0]
        if not np.isfinite(number):
            return self.leaf(name)
        text = f"full({name}{list(SHAPE)}, {number.item()!r})"
        constant = value(text, name, np.array(number))
        return element(0, 0, constant) if self.of_scalars else constant

    def mask(self, depth):
        if depth > 1 and self.dice.random() < 0.3:
            table = self.dice.choice([BITWISE, COMPARISONS])
            symbol = self.dice.choice(list(table))
            return infix(table, symbol, self.mask(depth - 1), self.mask(depth - 1))
        name = self.dice.choice(self.types)
        a, b = self.expression(name, depth - 1), self.second_operand(name, depth - 1)
        return infix(COMPARISONS, self.dice.choice(list(COMPARISONS)), a, b)

    def expression(self, name, depth):
        if depth == 0:
            return self.leaf(name)
        form = self.dice.choice(["convert", "mask", "where", "operate", "operate", "operate"])
        if form == "convert":
            return convert(name, self.expression(self.dice.choice(self.types), depth - 1))
        if form == "mask":
            return convert(name, self.mask(depth))
        a, b = self.expression(name, depth - 1), self.second_operand(name, depth - 1)
        if form == "where":
            return where(self.mask(depth), a, b)
        operation = self.dice.choice(
            operations(name) + ([] if self.of_scalars else tile_operations(name))
        )
        if (a.may_fuse or b.may_fuse) and {"+", "-", "max", "min"} & set(map(str, operation.args)):
            return a
        return convert(name, operation(a, b))


@np.errstate(all="ignore")
def generate(seed):
    """Nested expressions over tiles or scalars of three types."""
    generator = Generator(seed)
    types = generator.types * (3 if generator.of_scalars else 1)
    return make_case(generator.inputs, [generator.expression(name, 3) for name in types])


FUNCTIONS = {
    "exp": np.exp,
    "exp2": np.exp2,
    "log": np.log,
    "log1p": np.log1p,
    "rsqrt": lambda x: 1 / np.sqrt(x),
    "tanh": np.tanh,
    "erf": np.vectorize(math.erf),
}


@np.errstate(all="ignore")
def approximate_functions():
    """These agree only closely, but must on what is NaN."""
    a, b = make_inputs("f32", np.random.default_rng(0))
    x, y = (item.numbers.astype(np.float64) for item in (a, b))
    results = [value(f"{word}({a.text})", "f32", f(x)) for word, f in FUNCTIONS.items()]
    angle, radians = f"clamp({a.text}, -1e4, 1e4)", np.clip(x, -1e4, 1e4)
    results += [value(f"{f.__name__}({angle})", "f32", f(radians)) for f in (np.sin, np.cos)]
    results += [value(f"pow({a.text}, {b.text})", "f32", np.power(x, y))]
    return replace(make_case([a, b], results), tolerance=2e-5)
