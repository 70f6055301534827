"""The reference game in words for a model, and reading its replies."""

import re

from games.reference.settings import DIRECTOR, ReferenceSettings
from language.replies import Unreadable
from sessions import talk
from sessions.game import Prompt, View
from studies.placeholders import fill

# Only a model's pictures have labels, so a message with one helps nobody and gives its author away.
LABEL = re.compile(
    r"(?:\b(?:picture|pic|image|figure|photo|number|bild|figur|nummer)s?|图片?|#)\s*(?:no\.?|nr\.?|#)?\s*\d"
    r"|\b(?:last|first|\d+(?:st|nd|rd|th)) (?:picture|image)\b|第\s*\d+\s*[张个幅]",
    re.IGNORECASE,
)
PICK = re.compile(r"(?:picture\s*)?#?(\d{1,3})(?:\.0?)?", re.IGNORECASE)
NO_PICK = ("", "none", "null", "false", "wait")


def messages_of(view: View, number: int) -> list[View]:
    return [each for each in view["messages"] if each["round"] == number]


def descriptions_in(view: View, number: int, director: str) -> list[str]:
    return [each["text"] for each in messages_of(view, number) if each["speaker"] == director]


def prompt_for(settings: ReferenceSettings, view: View) -> Prompt:
    is_director, count = view["role"] == DIRECTOR, len(view["figures"])
    values = {name: view[name] for name in ("alias", "director", "round", "repetition")} | {
        "figures": count,
        "rounds": settings.rounds,
        "persona": "",
        "history": "\n".join(_earlier_round(view, row) for row in view["history"]),
        "messages": talk.transcript(messages_of(view, view["round"])),
        "seconds_left": view.get("seconds_left", 0),
        "length": talk.length_request(view, settings.language),
        "last_call": settings.last_call_prompt if view.get("must_decide") else "",
    }
    schema = talk.SPEECH_SCHEMA
    if not is_director:
        pick = {"type": "integer", "enum": list(range(bool(view.get("must_decide")), count + 1))}
        schema = schema | {"properties": schema["properties"] | {"pick": pick}}
        schema["required"] = list(schema["properties"])
    task = settings.director_prompt if is_director else settings.matcher_prompt
    return Prompt(fill(settings.system_prompt, values), fill(f"{settings.chat_prompt}\n\n{task}", values), schema)


def _earlier_round(view: View, row: View) -> str:
    """A director is told no label at all, so that it has none to repeat. A matcher gets those of this round."""
    if view["role"] == DIRECTOR:
        is_same = view["figures"][row["target"] - 1]["is_target"]
        target = "the same figure as now" if is_same else "another figure"
    else:
        target = f"what is now Picture {row['target']}"
    outcome = f"{row['right']} of {row['matchers']} picked it"
    chat = talk.transcript(messages_of(view, row["round"]))
    return f"In round {row['round']} the target was {target}, and {outcome}:\n{chat}"


def read_message_and_pick(settings: ReferenceSettings, view: View, reply: str) -> tuple[str, int]:
    """Return a model's message or "", and the number of the picture that it picks or 0."""
    fields = talk.read_object(reply)
    written = fields.get("pick", "") if fields is not None else reply if PICK.fullmatch(reply.strip()) else ""
    pick = 0 if view["role"] == DIRECTOR else _read_pick(view, written)
    is_only_a_pick = pick and (fields is None or fields.keys() == {"pick"})
    message = "" if is_only_a_pick else talk.read_speech(reply, settings.max_characters)
    if LABEL.search(message):
        if not pick:
            raise Unreadable("The message names a picture by its label, which means nothing to the others.")
        message = ""
    if view["role"] != DIRECTOR and view.get("must_decide"):
        if not pick:
            raise Unreadable("The reply picks no picture, and this was the last chance to.")
    elif not descriptions_in(view, view["round"], view["director"]):
        pick = 0  # A model that must fill in a number would end the round before the director has written.
    return message, pick


def _read_pick(view: View, written: str) -> int:
    if (written := written.strip().lower()) in NO_PICK:
        return 0
    found = PICK.fullmatch(written)
    if not found or int(found[1]) > len(view["figures"]):
        raise Unreadable("The reply does not give the number of one of the pictures, or 0.")
    return int(found[1])
