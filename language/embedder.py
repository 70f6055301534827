"""Sentence embeddings from a sentence-transformers model, computed by ONNX Runtime.

A model is exported once into the per-user cache (`embedder_export.py`). One that cannot be exported faithfully is run
by sentence-transformers itself.
"""

import hashlib
import logging
import subprocess
import sys
import threading
import time
from collections import defaultdict
from collections.abc import Callable, Sequence
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray
from platformdirs import user_cache_path

from language.errors import InputError

if TYPE_CHECKING:
    from onnxruntime import SessionOptions
    from tokenizers import Tokenizer

DEFAULT_MODEL = "sentence-transformers/all-MiniLM-L6-v2"
GRAPH, TOKENIZER = "graph.onnx", "tokenizer.json"
GRAPH_FORMAT = 2  # A graph of another format is exported again, into a folder of its own.
BATCH_TOKENS = 512  # Larger batches are no faster, as they leave the processor's cache.
RETRY_SECONDS = 30  # An attempt to export takes seconds, and pages that poll would start one after another.

Vectors = NDArray[np.float32]
Encoder = Callable[[Sequence[str]], Vectors]

# Each model has a lock of its own, so that a game's answer does not wait while another model loads.
_locks: defaultdict[str, threading.RLock] = defaultdict(threading.RLock)
_refusals: dict[Path, tuple[float, str]] = {}


def plain_model(name: str) -> Any:
    """The model as sentence-transformers runs it, which takes seconds to import and hundreds of megabytes."""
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
        raise InputError(str(error).splitlines()[0]) from error


def session_options() -> "SessionOptions":
    import onnxruntime

    onnxruntime.disable_telemetry_events()
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1  # A pool of threads crawls when it shares cores.
    options.enable_cpu_mem_arena = False  # It would keep what the longest text needed.
    return options


class Graph:
    """An ONNX Runtime session. It is thread-safe, and releases the GIL while it embeds."""

    def __init__(self, folder: Path, tokenizer: "Tokenizer") -> None:
        from onnxruntime import InferenceSession

        self.session = InferenceSession(folder / GRAPH, session_options(), providers=["CPUExecutionProvider"])
        self.tokenizer = tokenizer

    def __call__(self, texts: Sequence[str]) -> Vectors:
        """Return a row for each text. Only texts with equally many tokens share a batch, so none is padded."""
        tokens = [self.tokenizer.encode(text).ids for text in texts]
        by_length = defaultdict(list)
        for row, own in enumerate(tokens):
            by_length[len(own)].append(row)
        vectors = np.empty((len(texts), self.session.get_outputs()[0].shape[1]), dtype=np.float32)
        for length, rows in by_length.items():
            size = max(1, BATCH_TOKENS // max(1, length))
            for batch in (rows[start : start + size] for start in range(0, len(rows), size)):
                given = np.array([tokens[row] for row in batch], dtype=np.int64)
                vectors[batch] = self.session.run(None, {"tokens": given})[0]
        return vectors


def _folder_of(name: str) -> Path:
    """A model in a folder is told apart by its files too, since it may be trained again under the same name."""
    files = sorted(path for path in Path(name).resolve().rglob("*") if path.is_file()) if _is_folder(name) else []
    stamps = ((str(path), path.stat().st_size, path.stat().st_mtime_ns) for path in files)
    identity = repr([GRAPH_FORMAT, name, *stamps])
    return user_cache_path("commonground") / "embedders" / hashlib.sha256(identity.encode()).hexdigest()[:16]


def _is_folder(name: str) -> bool:
    return any(Path(name, file).is_file() for file in ("modules.json", "config.json"))


def _export(name: str, folder: Path) -> None:
    from filelock import FileLock

    if Path(name).is_absolute() and not Path(name).is_dir():
        raise InputError("There is no such folder.")
    folder.parent.mkdir(parents=True, exist_ok=True)
    with FileLock(folder.with_suffix(".lock")), TemporaryDirectory(dir=folder.parent) as scratch:
        if folder.exists():
            return
        retry_at, reason = _refusals.get(folder, (0, ""))
        if time.monotonic() < retry_at:
            raise InputError(reason)
        (partial := Path(scratch, "model")).mkdir()
        source = Path(name).resolve() if _is_folder(name) else name
        command = [sys.executable, "-m", "language.embedder_export", str(source), str(partial)]
        done = subprocess.run(command, cwd=Path(__file__).parents[1], capture_output=True, text=True, errors="replace")
        if done.returncode:
            reason = done.stderr.strip().rpartition("\n")[2] if done.returncode > 0 else "Its export was stopped."
            _refusals[folder] = time.monotonic() + RETRY_SECONDS, reason
            raise InputError(reason)
        partial.rename(folder)


def is_exported(model: str) -> bool:
    return _folder_of(model).exists()


@cache
def exported(name: str) -> Path:
    """The folder of the model's graph. The first time on a machine fetches and exports it, which is slow."""
    try:
        if not (folder := _folder_of(name)).exists():
            _export(name, folder)
    except (InputError, OSError, ValueError) as error:
        raise InputError(f"The embedding model {name!r} could not be loaded: {error}") from error
    return folder


@cache
def _tokenizer(name: str) -> "Tokenizer":
    from tokenizers import Tokenizer

    return Tokenizer.from_file(str(exported(name) / TOKENIZER))


@cache
def _encoder(name: str) -> Encoder:
    if (exported(name) / GRAPH).exists():
        return Graph(exported(name), _tokenizer(name))
    model = plain_model(name)

    def encode(text: str) -> Vectors:
        with _locks[name]:  # Its tokenizer cannot be used by two threads at once.
            return np.asarray(model.encode(text, normalize_embeddings=True, show_progress_bar=False), dtype=np.float32)

    # The lock is taken for one text at a time, so that a game's answer does not wait for a long list.
    return lambda texts: np.array([encode(text) for text in texts])


def tokenizer_of(model: str) -> "Tokenizer":
    """The model's tokenizer, which any thread may use."""
    with _locks[model]:
        return _tokenizer(model)


def load(model: str = DEFAULT_MODEL) -> Encoder:
    """Have the model ready in this process."""
    with _locks[model]:
        return _encoder(model)


def embed_one(text: str, model: str = DEFAULT_MODEL) -> Vectors:
    """A vector of unit length, which depends on nothing but the text. Pay is computed from these."""
    return embed([text], model).reshape(-1)


def embed(texts: Sequence[str], model: str = DEFAULT_MODEL) -> Vectors:
    """One row per text, computed in batches. A row differs from `embed_one` by rounding at most."""
    return load(model)(list(texts) or [""])[: len(texts)]
