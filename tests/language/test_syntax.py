import sys

import pytest

from language import syntax
from language.errors import InputError


def test_words_are_the_lemmas_of_content_words_each_time_they_occur():
    (parsed,) = syntax.parse(["Two small triangles and 3 large triangles are sitting."])
    assert parsed.words == ("two", "small", "triangle", "large", "triangle", "sit")
    assert len(parsed.tags) == 8


@pytest.mark.parametrize(
    ("text", "objects", "attributes", "relations"),
    [
        ("a small rabbit sitting on the ground", ["ground", "rabbit"], ["small rabbit"], ["rabbit sit ground"]),
        ("a dog that has long ears", ["dog", "ear"], ["long ear"], ["dog have ear"]),
        ("The man holds a cup with his hand.", ["cup", "hand", "man"], [], ["man hold cup", "man hold hand"]),
        ("The bird flies.", ["bird"], [], ["bird fly"]),
        ("?!", [], [], []),
    ],
)
def test_scene_graphs(text, objects, attributes, relations):
    assert list(map(list, syntax.parse([text])[0].graph)) == [objects, attributes, relations]


@pytest.fixture
def empty_cache(tmp_path, monkeypatch):
    monkeypatch.setattr(syntax, "user_cache_path", lambda name: tmp_path)
    monkeypatch.setitem(sys.modules, syntax.MODEL, None)
    return tmp_path


def test_the_next_way_to_fetch_is_tried_and_the_model_is_kept(empty_cache, monkeypatch):
    unpack = "import pathlib, sys; f = pathlib.Path(sys.argv[1]); f.mkdir(parents=True); (f / 'config.cfg').touch()"

    def commands(target):
        yield [sys.executable, "-c", "raise SystemExit(1)"]
        yield [sys.executable, "-c", unpack, str(target / "lib" / "en_core_web_sm-3.8.0")]

    monkeypatch.setattr(syntax, "_fetch_commands", commands)
    assert syntax.ensure_model() == empty_cache / "en_core_web_sm-3.8.0"
    monkeypatch.setattr(syntax, "_fetch_commands", lambda target: [])
    assert (syntax.ensure_model() / "config.cfg").exists()


def test_a_failed_fetch_says_what_to_do_and_leaves_no_folder(empty_cache, monkeypatch):
    monkeypatch.setattr(syntax, "_fetch_commands", lambda target: [[str(empty_cache / "absent")]])
    with pytest.raises(InputError, match="spacy download"):
        syntax.ensure_model()
    assert not any(path.is_dir() for path in empty_cache.iterdir())
