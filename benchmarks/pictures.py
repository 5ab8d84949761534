"""Draw the manual's pictures from its own code: `python benchmarks/pictures.py [NAME...]`."""

import re
import sys
from contextlib import chdir
from pathlib import Path
from tempfile import TemporaryDirectory

from matplotlib import pyplot

ROOT = Path(__file__).resolve().parents[1]

for page in ROOT / "README.md", *sorted(ROOT.glob("docs/**/*.md")):
    text, name = page.read_text(), page.stem.lower()
    if f"pictures/{name}.png" in text and name in (sys.argv[1:] or [name]):
        print(f"\n{name}")
        with TemporaryDirectory() as folder, chdir(folder):
            exec("\n".join(re.findall(r"```python\n(.*?)```", text, re.DOTALL)), {})
        pyplot.savefig(ROOT / f"docs/pictures/{name}.png", dpi=80)
        pyplot.close("all")
