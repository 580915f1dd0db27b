"""The package's modules depend on each other in one direction."""

import ast
from graphlib import TopologicalSorter
from importlib.util import resolve_name
from pathlib import Path

import labelfield as lf

ROOT = Path(lf.__file__).parent


def test_no_imports_go_in_a_circle():
    paths = {
        ".".join(path.relative_to(ROOT.parent).with_suffix("").parts).removesuffix(".__init__"): path
        for path in [*ROOT.rglob("*.py"), *ROOT.glob("*.pyi")]
    }
    graph = {module: set() for module in paths}
    for module, path in paths.items():
        package = module if path.stem == "__init__" else module.rpartition(".")[0]
        for node in ast.walk(ast.parse(path.read_text("utf-8"))):
            if isinstance(node, ast.Import):
                graph[module] |= {alias.name for alias in node.names}
            elif isinstance(node, ast.ImportFrom):
                source = resolve_name("." * node.level + (node.module or ""), package)
                names = (f"{source}.{alias.name}" for alias in node.names)
                graph[module] |= {name if name in paths else source for name in names}
    order = list(TopologicalSorter(graph).static_order())
    assert order.index("labelfield.stereo") < order.index("labelfield.plot")
