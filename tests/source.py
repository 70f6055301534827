"""The product's packages, as pyproject.toml lists them."""

import tomllib

from tests.needs import ROOT

PACKAGES = tomllib.loads((ROOT / "pyproject.toml").read_text())["tool"]["importlinter"]["root_packages"]
FOLDERS = [*PACKAGES, "templates", "clients"]
