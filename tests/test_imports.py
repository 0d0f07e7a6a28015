"""The package's shape: imports run one way, with one door into the engine."""

import ast
from pathlib import Path

import networkx as nx

import u2gnn_lab

ROOT = Path(u2gnn_lab.__file__).parent


def imports(node):
    """Those inside functions too, but not those that only a type checker follows."""
    for child in ast.iter_child_nodes(node):
        if isinstance(child, ast.ImportFrom):
            yield from ((child.module, name.name) for name in child.names)
        elif not (isinstance(child, ast.If) and ast.unparse(child.test) == "TYPE_CHECKING"):
            yield from imports(child)


def import_graph():
    files = {
        ".".join(file.relative_to(ROOT.parent).with_suffix("").parts).removesuffix(
            ".__init__"
        ): file
        for file in ROOT.rglob("*.py")
    }
    graph = nx.DiGraph()
    for name, file in files.items():
        for module, part in imports(ast.parse(file.read_bytes())):
            if module in files:
                graph.add_edge(name, f"{module}.{part}" if f"{module}.{part}" in files else module)
    return graph


def test_there_is_no_circle():
    circles = [sorted(one) for one in nx.strongly_connected_components(import_graph())]
    assert [one for one in circles if len(one) > 1] == []


LAYERS = [
    "errors", "_util", "data", "model", "tasks", "presets", "config", "evaluation", "training",
    "engine", "runs", "explain", "figures", "export", "experiments", "parts", "estimators",
    "course", "app", "__main__",
]  # fmt: skip


def test_each_part_imports_only_from_those_before_it():
    ends = [[name.split(".")[1:2] for name in edge] for edge in import_graph().edges]
    upward = {(*a, *b) for a, b in ends if a and b and LAYERS.index(*a) < LAYERS.index(*b)}
    assert upward == set()


def test_only_one_module_reaches_the_engine():
    entries = {(a, b) for a, b in import_graph().edges if ".engine" in b and ".engine" not in a}
    assert entries == {("u2gnn_lab.runs.execute", "u2gnn_lab.engine")}
