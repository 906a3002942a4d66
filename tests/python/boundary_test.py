"""All private use of JAX is in one folder, and the package's layers import only downwards.

This reads the Python that ships. ruff.toml bans the same modules in any new file under src.
"""

import ast
import re
from pathlib import Path

import pytest

PACKAGE = Path("src/python/tessera")
# src/pallas/tessera is the package again.
SOURCES = sorted(path for path in Path("src").rglob("*.py") if path.parts[1] != "pallas")
OUTSIDE = [path for path in SOURCES if PACKAGE / "_jax" not in path.parents]

PRIVATE_MODULE = re.compile(r"\b(jaxlib\b|jax[./](_(?!_)|(extend|interpreters|core|lib)\b))")
JAXPR_FIELDS = set(
    "jaxpr eqns invars outvars primitive aval debug_info source_info grid_mapping".split()
)
CLIENT_FIELDS = {"client", "compile_and_load", "execute_sharded"}
PROBES = {"getattr", "hasattr", "setattr", "delattr", "vars", "__import__", "import_module"}
# Probes of what is not JAX's, and the one import of JAX itself by name.
HARMLESS = re.compile(
    r"getattr\((\w+, '__\w+__'|owner, 'requires'|ml_dtypes|sys\.modules\[name\], 'build'),.*"
    r"|(get|has)attr\((np|importlib\.import_module\('ml_dtypes'\)), name\)"
    r"|importlib\.import_module\('ml_dtypes'\)"
    r"|vars\((value|flags|report|node|self\._config)\)|importlib\.import_module\('(tessera_)?jax'\)|sys\._getframe"
    r"|os\._exit"
)
LAYERS = [
    {"_errors", "_json", "_options", "_chip"},
    {"_jax", "_installation", "_container", "_launches"},
    {"_files", "_stablehlo"},
    {"_target", "_controls", "_requires"},
    {"_export", "_host", "_triton"},
    {"_command"},
    {"_proofs"},
    {"_stand_in"},
    {"_pallas", "_recorded"},
    {"__main__", "_worker", "_libtpu", "_api"},
    {"__init__"},
]


def imported(node):
    if isinstance(node, ast.ImportFrom):
        return [f"{'.' * node.level}{node.module}.{alias.name}" for alias in node.names]
    return [alias.name for alias in node.names] if isinstance(node, ast.Import) else []


def names_from_jax(tree):
    """Each name that a file binds to a part of JAX, with that part's own name."""
    return {
        alias.asname or alias.name.split(".")[0]: (
            whole if alias.asname or isinstance(node, ast.ImportFrom) else "jax"
        )
        for node in ast.walk(tree)
        for alias, whole in zip(getattr(node, "names", ()), imported(node))
        if whole.split(".")[0] == "jax"
    }


def is_private(node, from_jax):
    match node:
        case ast.Import() | ast.ImportFrom():
            names = [name for name in imported(node) if name.startswith("jax")]
            return any(PRIVATE_MODULE.match(name) or re.search(r"\._(?!_)", name) for name in names)
        case ast.Attribute(value=owner, attr=field, ctx=use):
            first, dot, rest = ast.unparse(node).partition(".")
            is_patch = first in from_jax and not isinstance(use, ast.Load)
            is_hidden = re.match("_(?!_)", field) and ast.unparse(owner) != "self"
            in_module = PRIVATE_MODULE.match(from_jax.get(first, "") + dot + rest)
            return is_patch or is_hidden or in_module or field in JAXPR_FIELDS | CLIENT_FIELDS
        case ast.Call(func=ast.Name(id=name) | ast.Attribute(attr=name)):
            return name in PROBES or ast.unparse(node.func).endswith("config.update")
        case ast.Constant(value=str(text)):
            return " " not in text and PRIVATE_MODULE.search(text)  # a name or a path, not prose
        case ast.ExceptHandler(type=ast.expr() as caught) | ast.withitem(context_expr=caught):
            return re.search("(Import|ModuleNotFound|Attribute)Error", ast.unparse(caught))
    return False


def private_uses(text):
    tree = ast.parse(text)
    from_jax = names_from_jax(tree)
    uses = [ast.unparse(node) for node in ast.walk(tree) if is_private(node, from_jax)]
    return [use for use in uses if not HARMLESS.fullmatch(use)]


def test_all_that_ships_is_read():
    names = {path.name for path in OUTSIDE}
    assert {"tessera_jax.py", "external.py", "__main__.py", "graph.py", "marks.py"} <= names


@pytest.mark.parametrize("path", OUTSIDE, ids=str)
def test_nothing_private_is_used_outside_its_folder(path):
    if PACKAGE / "_triton" in path.parents:  # which probes and patches Triton and torch instead
        assert not re.search(r"import jax|_jax\b|\bjax\.", path.read_text())
    else:
        assert private_uses(path.read_text()) == []


@pytest.mark.parametrize(
    "text",
    [
        "import jax._src.core",
        "from jax import _src",
        "from jax._src import core",
        "from jax.experimental.pallas import _deprecations",
        "from jaxlib.mlir import ir",
        "from jax.interpreters import mlir",
        "import jax as j; j.extend.core.Jaxpr",
        "import jax; jax.devices = list",
        "from jax.experimental import pallas as pl; del pl.when",
        "import jax; jax.config.update('jax_option', 1)",
        "array._value",
        "equation.primitive.name == 'run_scoped'",
        "getattr(module, 'function', None)",
        "hasattr(aval, 'inner_aval')",
        "importlib.import_module(name)",
        "'jax/_src/' in path",
        "try: import jax.novelty\nexcept ImportError: pass",
        "with contextlib.suppress(AttributeError): pass",
    ],
)
def test_each_kind_of_private_use_is_seen(text):
    assert private_uses(text)


def test_inside_the_folder_private_modules_come_through_the_table():
    """Else moved_test.py would not know to remove what they hold."""
    direct = {
        name
        for path in set(SOURCES) - set(OUTSIDE)
        for node in ast.walk(ast.parse(path.read_text()))
        for name in imported(node) + [ast.unparse(node)] * isinstance(node, ast.Attribute)
        if PRIVATE_MODULE.match(name)
    }
    assert direct == {"jaxlib.mlir.ir"}


def parts_imported(path):
    names = [name for node in ast.walk(ast.parse(path.read_text())) for name in imported(node)]
    assert not any(name.startswith(".") for name in names), path
    return {(name + ".__init__").split(".")[1] for name in names if re.match(r"tessera\b", name)}


def test_the_package_imports_only_downwards():
    layer = {part: height for height, parts in enumerate(LAYERS) for part in parts}
    for path in PACKAGE.rglob("*.py"):
        own = path.relative_to(PACKAGE).parts[0].removesuffix(".py")
        assert [part for part in parts_imported(path) - {own} if layer[part] >= layer[own]] == []


def test_the_loader_that_ships_in_packages_stands_alone():
    assert parts_imported(Path("src/runtime/tessera_jax.py")) == set()
