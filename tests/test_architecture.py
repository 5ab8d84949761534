"""Imports point one way, and heavy libraries load only when they are used."""

import ast
import subprocess
import sys
from pathlib import Path

import pyfnpca

ROOT = Path(pyfnpca.__file__).parent
LAYERS = [
    {"__init__", "__main__", "cli", "report", "plots"},
    {"comparison", "tables", "loading", "simulate"},
    {"nonlinear"},
    {"linear"},
    {"smoothing"},
    {"values", "_version"},
]
DEPTH = {name: depth for depth, layer in enumerate(LAYERS) for name in layer}


def imports():
    """(importing part of the package, dotted name of what it imports)."""
    for path in ROOT.rglob("*.py"):
        parts = path.relative_to(ROOT.parent).with_suffix("").parts
        for node in ast.walk(ast.parse(path.read_text())):
            if isinstance(node, ast.Import):
                yield from ((parts[1], alias.name.split(".")) for alias in node.names)
            elif isinstance(node, ast.ImportFrom):
                base = list(parts[: -node.level]) if node.level else []
                base += node.module.split(".") if node.module else []
                yield from ((parts[1], [*base, alias.name]) for alias in node.names)


def test_imports_point_down():
    inner = {
        (source, [*target, "__init__"][1]) for source, target in imports() if target[0] == "pyfnpca"
    }
    assert len(inner) > 15
    assert not [pair for pair in inner if DEPTH[pair[0]] > DEPTH.get(pair[1], 0)]


def test_only_the_nonlinear_package_imports_torch_and_nothing_imports_r():
    assert {source for source, target in imports() if target[0] == "torch"} == {"nonlinear"}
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
