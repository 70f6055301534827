"""What a result came from, so that it can be repeated and known to be stale."""

import hashlib
import json
from collections.abc import Mapping, Sequence
from functools import cache
from pathlib import Path

import pandas as pd
from huggingface_hub import try_to_load_from_cache

from analysis import software
from analysis.coding.built_in import Judge
from analysis.coding.codebook import MODEL, Code
from analysis.options import Options
from analysis.results import CodingSource, Provenance
from language import norms as norms_module
from language import syntax

PACKAGES = (
    *("hdbscan", "networkx", "numpy", "onnxruntime", "optuna", "pandas", "scipy", "sentence-transformers"),
    *("spacy", "statsmodels", "torch", "transformers", norms_module.PACKAGE),
)
# These act only across sessions, so that changing one recomputes no session.
ACROSS_SESSIONS = {
    *("alignment_limit", "permutations", "power_difference", "power_spread"),
    *("condition_groups", "factors", "control", "pool_designs"),
}

# Read along with the measures, so that a file edited while they run is not taken for the code that ran.
software.code()


def _digest(value: object) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()


def input_hash(*tables: pd.DataFrame | None) -> str:
    """SHA-256 of clean tables. The order of rows and columns, and any blank column, make no difference."""
    whole = hashlib.sha256()
    for table in tables:
        cells = pd.DataFrame() if table is None else table.dropna(axis="columns", how="all").sort_index(axis="columns")
        rows = (hashlib.sha256(json.dumps(row).encode()).digest() for row in cells.itertuples(index=False, name=None))
        whole.update(json.dumps([len(cells), *cells.columns]).encode() + b"".join(sorted(rows)))
    return whole.hexdigest()


@cache
def packages() -> dict[str, str]:
    return {name: software.installed(name) for name in ("commonground", *PACKAGES)}


def _revision(model: str) -> str:
    """The commit of a hub model's copy on this machine."""
    try:
        path = try_to_load_from_cache(model if "/" in model else f"sentence-transformers/{model}", "config.json")
    except ValueError:
        path = None
    return Path(path).parent.name if isinstance(path, str) else "unknown"


def describe(options: Options, judges: Sequence[Judge], norms: Mapping[str, float] | None) -> Provenance:
    """Everything but the data that decides a result."""
    default = f"Brysbaert, Warriner and Kuperman (2014), from {norms_module.PACKAGE} {packages()[norms_module.PACKAGE]}"
    return {
        "options": options.model_dump(),
        "seed": options.seed,
        "models": {
            "embedding": options.embedding_model,
            "embedding_revision": _revision(options.embedding_model),
            "syntax": f"{syntax.MODEL} {syntax.MODEL_VERSION}",
            "norms": f"A file of {len(norms):,} ratings (SHA-256 {_digest(dict(norms))[:12]})" if norms else default,
            "judges": [judge.name for judge in judges],
            "judge_hashes": [judge.identity for judge in judges],
        },
        "packages": packages(),
        "code": software.code(),
    }


def coding(codes: Sequence[Code], labels: pd.DataFrame | None) -> CodingSource:
    """The codes as they were worded, and the models whose labels were used, in the order in which they count."""
    coders = dict.fromkeys([] if labels is None else labels["coder"])
    return {
        "codes": [code.model_dump(exclude_none=True) for code in codes],
        "models": [coder.removeprefix(MODEL) for coder in coders if coder.startswith(MODEL)],
        "labels_hash": input_hash(labels),
    }


def fingerprint(turns: pd.DataFrame, ratings: pd.DataFrame | None, provenance: Provenance, aligned: bool) -> str:
    """The key of one session's result, which changes with anything that could change the result."""
    options = {name: value for name, value in provenance["options"].items() if name not in ACROSS_SESSIONS}
    return _digest([input_hash(turns, ratings), provenance | {"options": options}, aligned])
