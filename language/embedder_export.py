"""`python -m language.embedder_export MODEL FOLDER` writes a sentence-transformers model as an ONNX graph.

The graph is traced from the whole model, so its pooling, further layers and length limit are the model's own. This runs
once for each model, in a process that exits: torch would stay in any other for good.
"""

import logging
import sys
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
from tokenizers import Tokenizer

from language.embedder import GRAPH, TOKENIZER, Graph, plain_model, session_options
from language.errors import InputError

PROBES = ("", "A fox.", "A ship.", "  Zwei FÜCHSE,\n一只狐狸 🦊 ", "A sentence that goes on and on. " * 100)
TOLERANCE = 2e-5  # Of the distance between two unit vectors. A cosine moves by at most twice that.


def _tokenizer(model: Any) -> Tokenizer:
    tokenizer = Tokenizer.from_str(getattr(model.tokenizer, "backend_tokenizer", model.tokenizer).to_str())
    tokenizer.no_padding()
    if isinstance(model.max_seq_length, int):
        tokenizer.enable_truncation(min(model.max_seq_length, sys.maxsize))
    return tokenizer


def _trace(model: Any, example: list[int], path: Path) -> None:
    import torch

    class Unpadded(torch.nn.Module):
        def __init__(self) -> None:
            super().__init__()
            self.model = model

        def forward(self, tokens: Any) -> Any:
            out = self.model({"input_ids": tokens, "attention_mask": torch.ones_like(tokens)})
            return torch.nn.functional.normalize(out["sentence_embedding"])

    any_shape = {"tokens": dict.fromkeys((0, 1), torch.export.Dim.DYNAMIC)}
    torch.onnx.export(Unpadded().eval(), (torch.tensor([example] * 2),), path, dynamic_shapes=any_shape, verbose=False)


def _optimise(traced: Path, path: Path) -> None:
    """Put the weights in a file of their own, as the processor wants them: all processes then map one copy."""
    import onnxruntime

    options = session_options()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_ENABLE_EXTENDED
    options.optimized_model_filepath = str(path)
    options.add_session_config_entry("session.optimized_model_external_initializers_file_name", "weights")
    options.add_session_config_entry("session.save_external_prepacked_constant_initializers", "1")
    onnxruntime.InferenceSession(traced, options, providers=["CPUExecutionProvider"])


def export(name: str, folder: Path) -> None:
    """Leaves no graph unless it gives the model's own vectors."""
    model = plain_model(name)
    tokenizer = _tokenizer(model)
    tokenizer.save(str(folder / TOKENIZER))
    try:
        with TemporaryDirectory(dir=folder) as scratch:
            traced = Path(scratch, GRAPH)
            _trace(model, tokenizer.encode("An example of a sentence.").ids, traced)
            _optimise(traced, folder / GRAPH)
        for text, vector in zip(PROBES, Graph(folder, tokenizer)(PROBES), strict=True):
            if not np.linalg.norm(vector - model.encode(text, normalize_embeddings=True)) < TOLERANCE:
                raise ValueError("The graph gives other vectors than the model.")
    except (OSError, MemoryError):
        raise
    except Exception:  # The exporter and the runtime each raise kinds of their own.
        logging.exception("%s has no graph", name)
        for path in set(folder.iterdir()) - {folder / TOKENIZER}:
            path.unlink()


if __name__ == "__main__":
    try:
        export(sys.argv[1], Path(sys.argv[2]))
    except (InputError, OSError) as error:
        sys.exit(str(error).splitlines()[0])
