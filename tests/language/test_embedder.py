import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from language import embedder
from language.codes import MULTILINGUAL_MODEL
from language.embedder import DEFAULT_MODEL, Graph, embed, embed_one, plain_model
from language.errors import InputError
from tests.needs import ROOT

TEXTS = [
    *("", " \t", "A fox.", "a FOX, sitting  ", "A tall ship [SEP] <s> with three sails"),
    *("一只坐着的狐狸 🦊\nin Two Lines", "Ein Fuchs läuft über die Straße.", "أرنب يجلس", "Заяц сидит", "𓀀\u200b\x00"),
    *("A very long sentence. " * 200 + "It ends with a ship.", "兔子和船。" * 200, "x" * 5000),
]


def assert_scores_are_those_of_sentence_transformers(name):
    ours, theirs = embed(TEXTS, name), plain_model(name).encode(TEXTS, normalize_embeddings=True)
    assert ours.dtype == np.float32
    assert np.abs(ours @ ours.T - theirs @ theirs.T).max() < 0.0001
    # A round may be settled between a vector that the last release stored and a new one.
    assert np.abs(ours @ theirs.T - theirs @ theirs.T).max() < 0.0001


@pytest.mark.slow
@pytest.mark.parametrize("name", [DEFAULT_MODEL, MULTILINGUAL_MODEL])
def test_scores_are_those_of_sentence_transformers(name):
    assert isinstance(embedder.load(name), Graph)
    assert_scores_are_those_of_sentence_transformers(name)


def test_a_vector_does_not_depend_on_the_other_texts():
    texts = [*TEXTS[:5], *(f"A {thing}." for thing in ("ship", "dog", "tree") * 40)]
    alone = {text: embed_one(text) for text in set(texts)}
    assert np.abs(embed(texts) - [alone[text] for text in texts]).max() < 1e-6
    assert np.array_equal(embed_one(TEXTS[2]), alone[TEXTS[2]])
    assert embed([]).shape == (0, 384)


@pytest.fixture
def own_cache(tmp_path, monkeypatch):
    monkeypatch.setattr(embedder, "user_cache_path", lambda name: tmp_path / "cache")


@pytest.mark.slow
def test_a_labs_own_model_keeps_its_pooling_limit_and_prompt(tmp_path, own_cache, monkeypatch):
    model, name = plain_model(DEFAULT_MODEL), str(tmp_path / "model")
    network = model[0].auto_model
    network.encoder.layer, network.config.num_hidden_layers = network.encoder.layer[:1], 1
    model.max_seq_length, model[1].pooling_mode = 20, "max"
    model.save(name, create_model_card=False)
    monkeypatch.setenv("HF_HUB_OFFLINE", "1")
    assert isinstance(embedder.load(name), Graph)
    assert_scores_are_those_of_sentence_transformers(name)

    # Saved again, with a prompt, which a graph of tokens does not hold.
    model.prompts, model.default_prompt_name = {"query": "Describe: "}, "query"
    model.save(name, create_model_card=False)
    for remembered in (embedder.exported, embedder._tokenizer, embedder._encoder):
        remembered.cache_clear()
    assert not isinstance(embedder.load(name), Graph)
    assert_scores_are_those_of_sentence_transformers(name)


@pytest.mark.slow
def test_a_model_that_was_just_refused_is_not_tried_again_at_once(tmp_path, own_cache, monkeypatch):
    name = str(tmp_path)
    with pytest.raises(InputError, match="could not be loaded: Unrecognized model") as first:
        embed_one("A fox.", name)
    monkeypatch.setattr(sys, "executable", str(tmp_path / "no-python"))
    with pytest.raises(InputError) as second:
        embed_one("A fox.", name)
    assert str(second.value) == str(first.value) and not embedder.is_exported(name)


def test_an_answer_is_scored_while_another_model_is_being_exported(monkeypatch):
    expected, exporting, scored = embed_one("A fox."), threading.Event(), threading.Event()

    def export_slowly(name, folder):
        exporting.set()
        scored.wait()
        raise InputError("No such model.")

    monkeypatch.setattr(embedder, "_export", export_slowly)
    with ThreadPoolExecutor(2) as pool:
        pool.submit(embed, ["A practice turn."], "lab/another")
        assert exporting.wait(30)
        try:
            assert np.array_equal(pool.submit(embed_one, "A fox.").result(30), expected)
        finally:
            scored.set()


def test_scoring_imports_neither_torch_nor_the_hubs_client():
    code = (
        "import sys; from language.embedder import embed;"
        "print(embed(['A fox.']).shape, *{'torch', 'transformers', 'huggingface_hub'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", code], cwd=ROOT, text=True) == "(1, 384)\n"
