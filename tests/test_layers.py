"""A layer imports only from the layers before it."""

import ast
from pathlib import Path

import corrsieve

PACKAGE = Path(corrsieve.__file__).parent
LAYERS = [
    "errors",
    "storing",
    "runtime",
    "simd",
    "tables",
    "files",
    "measures",
    "engine",
    "queries",
    "learn",
    "reporting",
    "plot",
    "cli",
]


def imported_layers(path):
    for node in ast.walk(ast.parse(path.read_text("utf-8"))):
        if isinstance(node, ast.Import | ast.ImportFrom):
            prefix = f"{node.module}." if isinstance(node, ast.ImportFrom) else ""
            for alias in node.names:
                package, _, rest = f"{prefix}{alias.name}".partition(".")
                if package == "corrsieve" and rest != "__version__":
                    yield rest.partition(".")[0]


def test_imports_point_one_way():
    wrong = []
    for path in PACKAGE.rglob("*.py"):
        layer = path.relative_to(PACKAGE).parts[0].removesuffix(".py")
        if layer not in {"__init__", "__main__"}:
            allowed = LAYERS[: LAYERS.index(layer) + 1] if layer != "fillmore" else ["errors"]
            wrong += [(path.name, other) for other in imported_layers(path) if other not in allowed]
    assert not wrong
