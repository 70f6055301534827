"""Scripted players of the reference game. Directors shorten their descriptions, and matchers err less and less."""

from difflib import SequenceMatcher
from random import Random

from django.utils.translation import gettext_noop as _

from games.reference.prompts import descriptions_in, messages_of
from games.reference.settings import ReferenceSettings
from sessions.game import View
from studies.placeholders import fill
from studies.translation import translated

FIRST_ERRORS, FIRST_QUESTIONS = 0.25, 0.4  # In the first repetition. Both halve with each further one.
LOOKS = {
    "tangram-1": (_("hiker"), _("kneeling, with a pack on the left and a foot up on the right")),
    "tangram-2": (_("hen"), _("with its head at the top right and a wing on its back")),
    "tangram-3": (_("dog"), _("long and low, with a paw stretched out to the right")),
    "tangram-4": (_("reader"), _("sitting, with an arm and both legs pointing right")),
    "tangram-5": (_("goose"), _("with a long thin neck and a wide body on a stand")),
    "tangram-6": (_("sprinter"), _("leaning far to the right on two spread legs")),
    "tangram-7": (_("seal"), _("with a square head at the top left and a tail on the right")),
    "tangram-8": (_("dancer"), _("on one thick leg, with two limbs up to the right")),
    "tangram-9": (_("skater"), _("on one leg, with the other kicked up to the left")),
    "tangram-10": (_("scarecrow"), _("with a square head and both arms out")),
    "tangram-11": (_("bather"), _("sitting upright, with the legs stretched out to the left")),
    "tangram-12": (_("monk"), _("tall, with a square head, a hump on the left and a long robe")),
}
OTHER_LOOK = (_("shape {letter}"), _("which a scripted player cannot see"))
DESCRIPTIONS = (_("It looks like a {name}, {detail}."), _("The one like a {name} again."), _("The {name}."))
QUESTION, ANSWER = _("Can you say a bit more?"), _("Look for the {name}, {detail}.")


def _look(settings: ReferenceSettings, figure: str) -> dict[str, str]:
    name, detail = (translated(each, settings.language) for each in LOOKS.get(figure, OTHER_LOOK))
    return {"name": fill(name, {"letter": chr(ord("A") + settings.figures.index(figure))}), "detail": detail}


def direct(settings: ReferenceSettings, view: View) -> str:
    """Return the director's description, its answer to the latest message, or "" while it waits."""
    said = messages_of(view, view["round"])
    if not any(each["own"] for each in said):
        sentence = DESCRIPTIONS[min(view["repetition"], len(DESCRIPTIONS)) - 1]
    elif said[-1]["own"]:
        return ""
    else:
        sentence = ANSWER
    return fill(translated(sentence, settings.language), _look(settings, view["target"]))


def match(settings: ReferenceSettings, view: View, random: Random) -> tuple[str, int]:
    """Return a matcher's message or "", and the number of the picture that it picks or 0."""
    heard, fading = descriptions_in(view, view["round"], view["director"]), 0.5 ** (view["repetition"] - 1)
    if not view.get("must_decide"):
        said = messages_of(view, view["round"])
        if not heard or said[-1]["own"]:
            return "", 0
        if len(said) == 1 and random.random() < FIRST_QUESTIONS * fading:
            return translated(QUESTION, settings.language), 0
    figures, text = random.sample(view["figures"], len(view["figures"])), " ".join(heard).lower()
    if random.random() < FIRST_ERRORS * fading:
        return "", figures[0]["number"]
    return "", max(figures, key=lambda figure: _fit(settings, view, figure, text))["number"]


def _fit(settings: ReferenceSettings, view: View, figure: View, text: str) -> tuple[bool, float]:
    """How well a description fits: by the script's own name, or else by what a director called the figure before."""
    rows = [row for row in view["history"] if row["target"] == figure["number"]]
    earlier = [" ".join(descriptions_in(view, row["round"], row["director"])).lower() for row in rows]
    likeness = max((SequenceMatcher(None, text, each).ratio() for each in earlier), default=0.0)
    return _look(settings, figure["picture"])["name"].lower() in text, likeness
