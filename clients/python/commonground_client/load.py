"""Loads a Commonground data package as typed pandas tables.

    from load import load_study
    study = load_study()
    study["turns"]

A text such as NA, null or 001 stays that text. Only an empty cell is missing.
Every data package has a copy of this file, so it imports nothing from the rest of the client.
"""

import io
import json
import os
import time
import urllib.error
import urllib.request
import zipfile
from http.client import HTTPMessage
from pathlib import Path
from typing import IO
from urllib.parse import urlsplit

import pandas as pd

_TIMEOUT_SECONDS = 1800  # A download starts only once its file is whole.
_MOST_TRIES = 5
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
        package = zipfile.Path(io.BytesIO(send(str(source), token)))
    else:
        package = Path(source) if Path(source).is_dir() else zipfile.Path(source)
    resources = json.loads((package / "datapackage.json").read_bytes())["resources"]
    return {each["name"]: _table(package / each["path"], each["schema"]["fields"]) for each in resources}


class ApiError(OSError):
    """The site refused a request. `status` is the HTTP status, and `detail` names the cause."""

    def __init__(self, status: int, detail: str) -> None:
        super().__init__(f"The site answered {status}: {detail}")
        self.status, self.detail = status, detail


class _SameHost(urllib.request.HTTPRedirectHandler):
    """Follows a read to another address of the same host. urllib would take the token anywhere, and drop a POST."""

    def redirect_request(
        self, req: urllib.request.Request, fp: "IO[bytes]", code: int, msg: str, headers: HTTPMessage, newurl: str
    ) -> "urllib.request.Request | None":
        old, new = urlsplit(req.full_url), urlsplit(newurl)
        if req.data is not None or new.netloc != old.netloc or new.scheme not in (old.scheme, "https"):
            raise ApiError(code, f"It redirects to {newurl}. If you trust that address with your token, use it.")
        return super().redirect_request(req, fp, code, msg, headers, newurl)


def send(address: str, token: "str | None", body: "bytes | None" = None, media_type: str = "application/json") -> bytes:
    """Make a GET, or with a body a POST, and return the reply. A request that comes too soon waits and is repeated."""
    token = (token or os.environ.get("COMMONGROUND_TOKEN", "")).strip()
    if not token:
        raise ValueError("Give a token, or set the environment variable COMMONGROUND_TOKEN.")
    headers = {"Authorization": f"Bearer {token}", "Content-Type": media_type}
    opener, tries = urllib.request.build_opener(_SameHost), 1
    while True:
        try:
            with opener.open(urllib.request.Request(address, body, headers), timeout=_TIMEOUT_SECONDS) as response:
                return response.read()
        except urllib.error.HTTPError as error:
            with error:
                reply, wait = error.read().decode(errors="replace"), error.headers.get("Retry-After", "")
            if error.code != 429 or not wait.isdigit() or tries == _MOST_TRIES:
                raise ApiError(error.code, _detail(reply)) from None
        except urllib.error.URLError as error:
            raise ConnectionError(f"Cannot reach {address}: {error.reason}") from None
        tries += 1
        time.sleep(int(wait))


def _detail(reply: str) -> str:
    try:
        return str(json.loads(reply)["detail"])
    except (ValueError, LookupError, TypeError):
        return reply[:500]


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
