"""Small Mosaic modules, written as text. The command line reads them with no JAX."""

TYPES = {"float32": "f32", "int32": "i32", "int8": "i8"}


def vector(array):
    return f"vector<{'x'.join(map(str, array.shape))}x{TYPES[array.dtype.name]}>"


def write(folder, inputs, outputs, lines, version=11):
    """A kernel that has loaded `%in0` and so on before `lines`, and then stores `%out0` and so on.

    The arrays give only shapes and types. `lines[0]` is line 10 of the file, and the rest follow.
    """
    arrays = {f"in{i}": a for i, a in enumerate(inputs)}
    arrays |= {f"out{i}": a for i, a in enumerate(outputs)}
    parameters, loads, stores = [], [], []
    for name, array in arrays.items():
        memory = vector(array).replace("vector", "memref")[:-1] + ", #tpu.memory_space<vmem>>"
        place = f"%{name}_ref[{', '.join(['%zero'] * array.ndim)}] : {memory}, {vector(array)}"
        parameters.append(f"%{name}_ref: {memory}")
        if name.startswith("in"):
            loads.append(f"%{name} = vector.load {place}")
        else:
            stores.append(f"vector.store %{name}, {place}")
    head = [
        f"module attributes {{stable_mosaic.version = {version} : i64}} {{",
        f"func.func @kernel({', '.join(parameters)}) {{",
        "%zero = arith.constant 0 : index",
        " ".join(loads),
    ]
    path = folder / "kernel.mlir"
    path.write_text("\n".join([*head, *[""] * 5, *lines, *stores, "return", "}", "}"]))
    return path
