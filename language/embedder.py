"""Sentence embeddings from a sentence-transformers model, loaded once per process."""

import logging
import threading
import warnings
from collections.abc import Sequence
from functools import cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from language.errors import InputError

DEFAULT_MODEL = "sentence-transformers/all-MiniLM-L6-v2"

Vectors = NDArray[np.float32]

# A fast tokenizer cannot be used by two threads at once.
_lock = threading.Lock()


@cache
def _load(name: str) -> Any:
    # Imported late: it takes seconds, and most commands never embed.
    from sentence_transformers import SentenceTransformer
    from transformers.utils import logging as hub_logging

    hub_logging.disable_progress_bar()
    hub_logging.set_verbosity_error()
    logging.getLogger("sentence_transformers").setLevel(logging.ERROR)
    try:
        return SentenceTransformer(name, device="cpu", local_files_only=True)
    except (OSError, ValueError, TypeError):
        pass
    try:
        return SentenceTransformer(name, device="cpu")
    except (OSError, ValueError) as error:
        raise InputError(f"The embedding model {name!r} could not be loaded: {str(error).splitlines()[0]}") from error


def embed(texts: Sequence[str], model: str = DEFAULT_MODEL) -> Vectors:
    """One unit-length row per text."""
    with _lock:
        encoder = _load(model)
        if not texts:
            return np.empty((0, len(encoder.encode("", show_progress_bar=False))), dtype=np.float32)
        vectors = encoder.encode(list(texts), batch_size=64, normalize_embeddings=True, show_progress_bar=False)
    return np.asarray(vectors, dtype=np.float32)


@cache
def _traced(name: str) -> Any:
    """The same model as one compiled graph, for a single text."""
    import torch

    class OneText(torch.nn.Module):
        def __init__(self) -> None:
            super().__init__()
            self.encoder = _load(name)

        def forward(self, tokens: Any) -> Any:
            out = self.encoder({"input_ids": tokens, "attention_mask": torch.ones_like(tokens)})
            return torch.nn.functional.normalize(out["sentence_embedding"])[0]

    with torch.no_grad(), warnings.catch_warnings(action="ignore"):
        example = _load(name).preprocess(["An example of a sentence."])["input_ids"]
        return torch.jit.freeze(torch.jit.trace(OneText().eval(), example, check_trace=False))


def embed_one(text: str, model: str = DEFAULT_MODEL) -> Vectors:
    """The same vector as `embed` gives, for a busy web process.

    The plain model takes Python's global lock back after each of its hundreds of steps, and waits for it every time
    while other threads serve players. The compiled graph lets go of it once.
    """
    with _lock:
        graph, tokens = _traced(model), _load(model).preprocess([text])["input_ids"]
    import torch

    with torch.no_grad(), torch.jit.optimized_execution(False):
        return np.asarray(graph(tokens), dtype=np.float32)
