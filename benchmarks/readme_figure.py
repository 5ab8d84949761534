"""Run the README's analysis and save its figure: `python benchmarks/readme_figure.py`."""

import re
from pathlib import Path

from matplotlib import pyplot

ROOT = Path(__file__).parents[1]
exec(re.findall(r"```python\n(.*?)```", (ROOT / "README.md").read_text(), re.DOTALL)[0])
pyplot.savefig(ROOT / "docs/growth.png", dpi=90)
