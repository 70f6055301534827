"""Code some DeliData groups with a small model on llama.cpp, and correct it with five of the data set's labels each.

python -m benchmarks.coding_trial ../shared/data/deliberation --out /tmp/coding-trial

A second run with the same folder reads the model's labels from it, and starts no server.
"""

import argparse
import json
import subprocess
import sys
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from benchmarks.model_files import TEXT, Model
from benchmarks.model_servers import llama_cpp

SAMPLE, MOST_MESSAGES = 5, 25
CODEBOOK = """\
[[codes]]
key = "probing"
question = "Does this message ask the others for an answer or a reason?"
options = ["No", "Yes"]
context = 3
"""


def write_inputs(data: Path, out: Path, groups: int, seed: int) -> None:
    """Draw short groups, to save time, in which every message has a label, so that their true shares are known."""
    messages, labels = (pd.read_csv(data / f"{name}.csv", keep_default_na=False) for name in ("messages", "labels"))
    sizes, random = messages["session"].value_counts(), np.random.default_rng(seed)
    whole = sizes[
        (labels["session"].value_counts().reindex(sizes.index) == sizes) & sizes.between(SAMPLE, MOST_MESSAGES)
    ]
    chosen = random.choice(sorted(whole.index), groups, replace=False)
    labels = labels[labels["session"].isin(chosen)]
    sample = labels.groupby("session").sample(SAMPLE, random_state=random)
    out.mkdir(parents=True, exist_ok=True)
    (out / "codebook.toml").write_text(CODEBOOK)
    messages[messages["session"].isin(chosen)].to_csv(out / "messages.csv", index=False)
    sample.assign(chance=SAMPLE / sample["session"].map(sizes)).to_csv(out / "sample.csv", index=False)
    labels.assign(chance=1).to_csv(out / "truth.csv", index=False)


def analyse(out: Path, *flags: str | Path) -> Any:
    command = [sys.executable, "manage.py", "analyse", f"{out}/messages.csv", "--codebook", f"{out}/codebook.toml"]
    return json.loads(subprocess.run([*command, "--json", *flags], check=True, stdout=subprocess.PIPE).stdout)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--out", type=Path, required=True)
    parser.add_argument("--model", default=TEXT.name)
    parser.add_argument("--groups", type=int, default=8)
    parser.add_argument("--seed", type=int, default=0)
    flags = parser.parse_args()
    out = flags.out / f"{flags.model}-{flags.groups}-{flags.seed}"
    write_inputs(flags.data, out, flags.groups, flags.seed)
    if (out / "labels.csv").exists():
        sampled = analyse(out, "--labels", out / "labels.csv", "--labels", out / "sample.csv")
    else:
        with llama_cpp(Model(flags.model), threads=2) as target:
            judge = ["--judge", target.model, "--judge-url", target.url]
            sampled = analyse(out, *judge, "--labels", out / "sample.csv", "--out", out)
    whole = analyse(out, "--labels", out / "labels.csv", "--labels", out / "truth.csv")
    shares = pd.DataFrame({name: own["codes"]["probing"]["Yes"] for name, own in sampled["sessions"].items()}).T
    shares["true"] = [whole["sessions"][name]["codes"]["probing"]["Yes"]["corrected"] for name in shares.index]
    print(pd.concat([shares, shares.agg(["mean", "sem"])]).round(3).to_string())
    for name, result in (("the sample", sampled), ("all texts", whole)):
        print(f"Agreement on {name}: {json.dumps(result['codes']['probing']['agreement'])}")


if __name__ == "__main__":
    main()
