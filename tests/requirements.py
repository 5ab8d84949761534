"""Print what to install to test the oldest or the newest versions that pyproject.toml allows."""

import sys
import tomllib
from pathlib import Path

project = tomllib.loads((Path(__file__).parents[1] / "pyproject.toml").read_text())["project"]
extras = project["optional-dependencies"]
for requirement in [*project["dependencies"], *extras["parquet"], *extras["dask"]]:
    name, oldest = requirement.split(">=")
    if name != "torch":
        series = oldest if "." in oldest else f"{oldest}.0"
        print(f"{name}=={series}.*" if sys.argv[1] == "oldest" else requirement)
print("hypothesis", "pytest", "pytest-xdist", sep="\n")
