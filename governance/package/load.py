"""Loads a Commonground data package as typed pandas tables.

    from load import load_study
    study = load_study()
    study["turns"]

A text such as NA, null or 001 stays that text. Only an empty cell is missing.
"""

import io
import json
import os
import urllib.error
import urllib.request
import zipfile
from pathlib import Path

import pandas as pd

_DTYPES = {"integer": "Int64", "number": "float64", "boolean": "boolean"}
# Before 3.1, pandas may miss a number's last digit unless it is asked not to.
_EXACT = {"float_precision": "round_trip"} if tuple(map(int, pd.__version__.split(".")[:2])) < (3, 1) else {}


def load_study(source: "str | Path | None" = None, token: "str | None" = None) -> "dict[str, pd.DataFrame]":
    """The tables by name, from a package's folder (by default this file's), its zip file or its address in the API.

    An address needs a token, which is taken from COMMONGROUND_TOKEN unless it is given.
    """
    source = Path(__file__).parent if source is None else source
    package: Path | zipfile.Path
    if str(source).startswith(("http://", "https://")):
        package = zipfile.Path(io.BytesIO(_download(str(source), token or os.environ.get("COMMONGROUND_TOKEN", ""))))
    else:
        package = Path(source) if Path(source).is_dir() else zipfile.Path(source)
    resources = json.loads((package / "datapackage.json").read_bytes())["resources"]
    return {each["name"]: _table(package / each["path"], each["schema"]["fields"]) for each in resources}


def _download(address: str, token: str) -> bytes:
    if not token:
        raise ValueError("Give a token, or set the environment variable COMMONGROUND_TOKEN.")
    request = urllib.request.Request(address, headers={"Authorization": f"Bearer {token}"})
    try:
        with urllib.request.urlopen(request) as response:
            return response.read()
    except urllib.error.HTTPError as error:
        raise OSError(f"The site answered {error.code}: {error.read(500).decode(errors='replace')}") from None


def _table(path: "Path | zipfile.Path", fields: "list[dict]") -> pd.DataFrame:
    dtypes = {field["name"]: _DTYPES.get(field["type"], "string") for field in fields}
    with path.open("rb") as file:
        table = pd.read_csv(file, dtype=dtypes, keep_default_na=False, na_values=[""], **_EXACT)
    for field in fields:
        name = field["name"]
        if field["type"] in ("date", "datetime"):
            table[name] = pd.to_datetime(table[name], utc=field["type"] == "datetime")
        elif field["type"] == "string" and "categories" in field:
            table[name] = table[name].astype(pd.CategoricalDtype([each["value"] for each in field["categories"]]))
    table.attrs["labels"] = {field["name"]: field["description"] for field in fields}
    return table
