"""Sentence embeddings from a sentence-transformers model, loaded once per process."""

import threading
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
    from transformers.utils import logging

    logging.disable_progress_bar()
    logging.set_verbosity_error()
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
