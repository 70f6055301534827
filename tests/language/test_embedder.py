import numpy as np
import pytest

from language.embedder import embed, embed_one


@pytest.mark.parametrize("text", ["", "A fox.", "一只坐着的狐狸 🦊\nin Two Lines", "A very long sentence. " * 200])
def test_the_compiled_graph_gives_the_models_own_vector(text):
    assert np.allclose(embed_one(text), embed([text, "Another text, of another length."])[0], atol=1e-5)
