"""Finding figures, and flattening them onto the background that players see."""

from functools import cache, lru_cache
from io import BytesIO
from pathlib import Path

from PIL import Image

from language.errors import InputError
from studies.models import Figure, Study
from studies.stimuli.pictures import to_png

TANGRAMS = {path.stem: path for path in sorted((Path(__file__).parent / "tangrams").glob("*.svg"))}
LEAST_CONTRAST = 16  # of 255, in at least one channel


def find_figure(study: Study | None, name: str) -> Figure:
    """The study's own figure of that name, or else the built-in one, which is rendered on first use."""
    if study and (own := study.governing.figures.filter(name=name).first()):
        return own
    if name not in TANGRAMS:
        raise InputError(f"There is no figure named {name!r}. The built-in ones are {', '.join(TANGRAMS)}.")
    defaults = {"png": lambda: _rendered(name)}
    return Figure.objects.get_or_create(study=None, name=name, defaults=defaults)[0]


@cache
def _rendered(tangram: str) -> bytes:
    return to_png(TANGRAMS[tangram].read_bytes(), tangram)


def flatten(figure: Figure, background: str) -> bytes:
    """The opaque PNG that people and models both get."""
    return _flattened(bytes(figure.png), background)


@lru_cache(16)  # every player of a session asks for the same picture
def _flattened(png: bytes, background: str) -> bytes:
    out = BytesIO()
    _on(png, background).save(out, "PNG")
    return out.getvalue()


def check_visible(figure: Figure, background: str) -> None:
    """Refuse a figure that vanishes into its background, as a black silhouette does on black."""
    if not is_visible(bytes(figure.png), background):
        raise InputError(f"The figure {figure.name!r} cannot be seen on a {background} background.")


@lru_cache(16)  # a grid asks about the same figure for each of its conditions
def is_visible(png: bytes, background: str) -> bool:
    ranges = [band.getextrema() for band in _on(png, background).split()]
    return any(high - low >= LEAST_CONTRAST for low, high in ranges)  # type: ignore[operator]


def _on(png: bytes, background: str) -> Image.Image:
    picture = Image.open(BytesIO(png)).convert("RGBA")
    return Image.alpha_composite(Image.new("RGBA", picture.size, background), picture).convert("RGB")
