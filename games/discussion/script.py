"""What scripted players say in a discussion. The sentences fit any topic, and answer the last speaker."""

from random import Random

from django.utils.translation import gettext_noop as _

from games.discussion.settings import MEDIATOR, DiscussionSettings
from sessions.game import View
from studies.placeholders import fill
from studies.translation import translated

SILENCE = 0.3  # How often a member who has already spoken passes.
MESSAGES_BETWEEN_MEDIATION = 4
OPENINGS = (
    _("My first thought is yes, mostly because of {reason}."),
    _("I have my doubts, mostly because of {reason}."),
    _("I am torn. For me it comes down to {reason}."),
)
SHARING = _("Here is what I was told: {information}")
AGREEING = (_("Good point, {name}. I had not thought about {reason}."), _("I agree with {name}."))
INSISTING = (
    _("I see it differently, {name}. What about {reason}?"),
    _("Maybe, but I keep coming back to {reason}."),
    _("That does not convince me yet, {name}."),
)
ASKING = (_("Why do you think so, {name}?"), _("Does anyone know more about {reason}?"))
MEDIATING = (_("What do you think, {name}?"), _("{name}, which point so far do you find the strongest?"))
REASONS = (
    *(_("the costs"), _("the risks"), _("fairness")),
    *(_("the evidence"), _("the long run"), _("the side effects")),
)


def scripted_message(settings: DiscussionSettings, view: View, random: Random) -> str:
    """Return the seat's next message, or "" to pass."""
    said = [each for each in view["messages"] if each["round"] == view["round"] and each["speaker"]]
    spoken, speakers = sum(each["own"] for each in said), [each["speaker"] for each in said]
    name, draw = speakers[-1] if said else "", random.random()
    sentences: tuple[str, ...]
    if view["role"] == MEDIATOR:
        latest = said[-MESSAGES_BETWEEN_MEDIATION:]
        if len(latest) < MESSAGES_BETWEEN_MEDIATION or any(each["own"] for each in latest):
            return ""
        name = min((alias for alias in view["speakers"] if alias != view["alias"]), key=speakers.count)
        sentences = MEDIATING
    elif not spoken:
        sentences = OPENINGS
    elif spoken == 1 and view["information"]:
        sentences = (SHARING,)
    elif said[-1]["own"] or random.random() < SILENCE:
        return ""
    elif draw < settings.scripted_adoption:
        sentences = AGREEING
    else:
        sentences = INSISTING if draw < settings.scripted_adoption + settings.scripted_persistence else ASKING
    sentence, reason = (translated(random.choice(each), settings.language) for each in (sentences, REASONS))
    return fill(sentence, {"name": name, "reason": reason, "information": view["information"]})
