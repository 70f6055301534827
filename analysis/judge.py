"""The judges of a built-in codebook: a table of scores, or a model."""

import json
from collections.abc import Sequence

import pandas as pd

from analysis.coding.built_in import Scores
from analysis.coding.model_coder import CONCURRENCY, MAX_TOKENS, ModelCoder, reply_schema, text_digest
from analysis.installed import built_in_codebook
from language import chat, retries
from language.cache import Cache


class TableJudge:
    """Scores from a clean table. A text that is not there as written is matched whatever its case and typography."""

    failure = ""

    def __init__(self, name: str, table: pd.DataFrame) -> None:
        self.name = name
        rows = sorted(table.to_dict("records"), key=lambda row: row["text"])
        keys = built_in_codebook().scales
        self._exact = {row["text"]: {key: float(row[key]) for key in keys} for row in rows}
        self._loose = {_loosely(text): scores for text, scores in self._exact.items()}
        self.identity = text_digest(json.dumps(self._exact))

    def score(self, texts: Sequence[str]) -> dict[str, Scores]:
        found = {text: self._exact.get(text) or self._loose.get(_loosely(text)) for text in texts}
        return {text: scores for text, scores in found.items() if scores}


def _loosely(text: str) -> str:
    return " ".join(text.casefold().translate(str.maketrans("‘’“”–—", "''\"\"--")).split())


class ModelJudge(ModelCoder):
    """A coder that also scores texts by the built-in codebook. `prompt` takes the place of that codebook's own."""

    def __init__(
        self,
        target: chat.Target,
        *,
        name: str = "",
        cache: Cache | None = None,
        concurrency: int = CONCURRENCY,
        prompt: str = "",
        complete: chat.Complete = chat.complete,
        max_tokens: int = MAX_TOKENS,
        asker: retries.Asking | None = None,
    ) -> None:
        super().__init__(
            target,
            name=name,
            cache=cache,
            concurrency=concurrency,
            complete=complete,
            max_tokens=max_tokens,
            asker=asker,
        )
        self._codebook = built_in_codebook()
        self._prompt = prompt or self._codebook.prompt
        self.identity = text_digest(json.dumps([*self._model, self._prompt, self._codebook.version]))

    def score(self, texts: Sequence[str]) -> dict[str, Scores]:
        by_key = {f"{text_digest(text)}:{self.identity}": text for text in texts}
        scores = self._answers({key: self._request(text) for key, text in by_key.items()}, self._codebook.read_scores)
        return {text: scores[key] for key, text in by_key.items() if key in scores}

    def _request(self, text: str) -> chat.Request:
        messages = [{"role": "system", "content": self._prompt}, {"role": "user", "content": text}]
        schema = reply_schema({code.key: code for code in self._codebook.codes})
        return chat.Request(messages, temperature=0, max_tokens=self.max_tokens, schema=schema)
