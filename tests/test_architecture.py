"""Imports point one way, and heavy libraries load only when they are used."""

import ast
import subprocess
import sys
from graphlib import TopologicalSorter
from pathlib import Path

import pyfnpca

ROOT = Path(pyfnpca.__file__).parent
LAYERS = [
    {"__init__", "__main__", "cli", "report", "plots", "datasets"},
    {"analysis", "io", "simulate"},
    {"nonlinear", "multilevel", "timing"},
    {"linear"},
    {"estimator"},
    {"inference", "representation"},
    {"model"},
    {"smoothing"},
    {"data"},
    {"basis"},
    {"core", "_version"},
]
DEPTH = {name: depth for depth, layer in enumerate(LAYERS) for name in layer}


def imports():
    """(dotted name of a module within the package, dotted name of what it imports)."""
    for path in ROOT.rglob("*.py"):
        parts = path.relative_to(ROOT.parent).with_suffix("").parts
        for node in ast.walk(ast.parse(path.read_text())):
            if isinstance(node, ast.Import):
                yield from ((parts[1:], alias.name.split(".")) for alias in node.names)
            elif isinstance(node, ast.ImportFrom):
                base = list(parts[: -node.level]) if node.level else []
                base += node.module.split(".") if node.module else []
                yield from ((parts[1:], [*base, alias.name]) for alias in node.names)


def test_imports_point_down():
    inner = {
        (source[0], [*target, "__init__"][1])
        for source, target in imports()
        if target[0] == "pyfnpca"
    }
    assert len(inner) > 15
    assert not [pair for pair in inner if DEPTH[pair[0]] > DEPTH.get(pair[1], 0)]


def test_no_modules_import_each_other_in_a_circle():
    needs = {source: set() for source, _ in imports()}
    for source, target in imports():
        if target[0] == "pyfnpca" and source != ("__init__",):
            needs[source] |= {tuple(target[1:]), tuple(target[1:-1])} & set(needs)
    assert len(list(TopologicalSorter(needs).static_order())) > 80


def private_reaches(source):
    """Private names that a module imports, or reads from the objects of another."""
    nodes = list(ast.walk(ast.parse(source)))
    stored = (n for n in nodes if isinstance(getattr(n, "ctx", None), ast.Store))
    own = {n.attr if isinstance(n, ast.Attribute) else getattr(n, "id", "") for n in stored}
    own |= {n.name for n in nodes if isinstance(n, ast.FunctionDef)}
    own |= {"_replace", "_fields", "_asdict", "_exit"}  # public in a named tuple, and in os
    names = [alias.name for n in nodes if isinstance(n, ast.ImportFrom) for alias in n.names]
    for node in nodes:
        is_foreign = isinstance(node, ast.Attribute) and node.attr not in own
        if is_foreign and ast.unparse(node.value) not in ("self", "cls", "super()"):
            names.append(node.attr)
    return [name for name in names if name.startswith("_") and not name.endswith("__")]


def test_no_module_reaches_into_the_private_names_of_another():
    assert private_reaches("from a import _b\nmodel._c(self._d)") == ["_b", "_c"]
    paths = [*ROOT.rglob("*.py"), *ROOT.with_name("r_bridge").glob("*.py")]
    assert not {path: names for path in paths if (names := private_reaches(path.read_text()))}


def test_only_the_nonlinear_package_imports_torch_and_nothing_imports_r():
    assert {source[0] for source, target in imports() if target[0] == "torch"} == {"nonlinear"}
    assert not [source for source, target in imports() if target[0] in ("rpy2", "r_bridge")]


def test_linear_work_loads_no_heavy_library(tmp_path):
    script = f"""
import sys
import pyfnpca as fn
model = fn.FPCA().fit(fn.simulate_case(1, 50).observations)
model.save({str(tmp_path / "model.npz")!r})
fn.load({str(tmp_path / "model.npz")!r}).modes(0)
print(sorted({{"torch", "matplotlib", "rpy2"}} & set(sys.modules)))
"""
    result = subprocess.run(
        [sys.executable, "-c", script], capture_output=True, text=True, check=True
    )
    assert result.stdout.strip() == "[]"


def test_completion_offers_the_names_that_load_late():
    assert {"NonlinearFPCA", "NFunNN", "plots", "write_report"} <= set(dir(pyfnpca))
