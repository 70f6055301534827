"""An address in the API, with the token that reaches it."""

import json
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any
from urllib.parse import quote, urlencode
from uuid import uuid4

from commonground_client.load import send

Json = dict[str, Any]  # The site's page /api/v1/docs/ describes every reply.


@dataclass(frozen=True)
class Route:
    url: str
    token: str | None = field(default=None, repr=False)

    def __truediv__(self, path: object) -> "Route":
        return Route(f"{self.url}{path}/", self.token)

    def read(self, **query: str) -> bytes:
        return send(f"{self.url}?{urlencode(query)}".removesuffix("?"), self.token)

    def get(self, **query: str) -> Json:
        return json.loads(self.read(**query))

    def post(self, values: Mapping[str, object] | None = None) -> Json:
        return json.loads(send(self.url, self.token, json.dumps(values or {}).encode()))

    def upload(self, file: str | Path, **fields: str) -> Json:
        boundary, path = uuid4().hex, Path(file)
        parts = {f'name="{name}"': value.encode() for name, value in fields.items()}
        parts[f'name="file"; filename="{quote(path.name)}"'] = path.read_bytes()
        body = b"".join(
            f"--{boundary}\r\nContent-Disposition: form-data; {names}\r\n\r\n".encode() + content + b"\r\n"
            for names, content in parts.items()
        )
        media_type = f"multipart/form-data; boundary={boundary}"
        return json.loads(send(self.url, self.token, body + f"--{boundary}--\r\n".encode(), media_type))
