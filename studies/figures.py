"""Finding figures, and flattening them onto the background that players see."""

from io import BytesIO
from pathlib import Path

import resvg_py
from PIL import Image

from language.errors import InputError
from studies.models import Figure, Study

TANGRAMS = {path.stem: path for path in sorted((Path(__file__).parent / "tangrams").glob("*.svg"))}


def find_figure(study: Study | None, name: str) -> Figure:
    """The study's own figure of that name, or else the built-in one."""
    if study and (own := study.figures.filter(name=name).first()):
        return own
    if name not in TANGRAMS:
        raise InputError(f"There is no figure named {name!r}. The built-in ones are {', '.join(TANGRAMS)}.")
    png = bytes(resvg_py.svg_to_bytes(svg_string=TANGRAMS[name].read_text(), width=512, height=512))
    return Figure.objects.get_or_create(study=None, name=name, defaults={"png": png})[0]


def flatten(figure: Figure, background: str) -> bytes:
    """The opaque PNG that people and models both get."""
    picture = Image.open(BytesIO(figure.png)).convert("RGBA")
    flat, out = Image.new("RGBA", picture.size, background), BytesIO()
    Image.alpha_composite(flat, picture).convert("RGB").save(out, "PNG")
    return out.getvalue()
