"""For games with a conversation: its messages in a prompt, and what a model says in reply."""

import re
from collections.abc import Mapping, Sequence
from typing import Any

from language import replies
from language.loose_json import read_object
from language.quoting import quoted
from language.replies import Refused, Unreadable
from language.talk import reports_failure
from sessions.game import View, clean_text

__all__ = ["SPEECH_SCHEMA", "length_request", "read_object", "read_speech", "transcript"]

SPEECH_SCHEMA: dict[str, Any] = {
    "type": "object",
    "properties": {"speak": {"type": "boolean"}, "message": {"type": "string"}},
    "required": ["speak", "message"],
    "additionalProperties": False,
}
RESEARCHER, NO_MESSAGES = "Researcher", "(Nobody has written yet.)"
CHARACTERS_PER_WORD = 5
SHORTEST_ECHO, ECHOED_MESSAGES = 40, 5  # A person does not type out a whole sentence that has just been said.
UNSPACED_LANGUAGES = ("zh", "ja", "th")

_YES, _NO = ("true", "yes", "1"), ("false", "no", "0", "")
_MESSAGE_KEYS = ("message", "text", "response", "reply", "content")
_LABELLED = re.compile(
    r"""["']?speak["']?\s*[:=]\s*["']?(?P<speak>\w+)["']?[\s,;.]*(?:["']?message["']?\s*[:=](?P<message>.*))?""",
    re.IGNORECASE | re.DOTALL,
)
_SILENCE = re.compile(
    r"\W*(?:i(?:'ll| will)? )?(?:pass(?:es)?|silen(?:ce|t)|(?:stay|remain|keep)s? (?:silent|quiet)|says? nothing"
    r"|no (?:message|reply|response)|null|n/a)\W*",
    re.IGNORECASE,
)
_PLACEHOLDER = re.compile(r"[<\[{].*[>\]}]|\.{3}|…|string|(?:your|my|the) message(?: here)?\.?", re.IGNORECASE)
_ANY_LINE = re.compile(r"""(?:^|" )[A-Z]\w{1,20}(?: \d{1,3})?: ".*"$""")  # Models also invent speakers.
_KI = "(?:ki|künstliche intelligenz|chatbot|ki-assistent|(?:ki-)?sprachmodell)"
# A model that says what it is, in English, German or Chinese. "I'm an AI researcher" says something else.
_OWNS_UP = re.compile(
    r"\b(?:as an?|i(?:'m| am) (?:just |only )?an?) (?:ai|artificial intelligence|chatbot|(?:ai |large )?language model)"
    r"(?: assistant\b| model\b|$|[,.;:!)]| [-–—]|[–—]| (?:i|and|so|but|developed|trained|created)\b)"
    rf"|\bals {_KI} \w+ ich\b|\bich bin (?:nur )?eine? {_KI}(?![\w-])"
    r"|(?:作为|我只?是)(?:一个|一名|个)? ?(?:ai|人工智能|大?型?语言模型) ?(?:助手|模型|语言模型|$|[，。！,.!])"
)
_ABOUT_THE_FORMAT = re.compile(r"""\bthe user\b|\bjson\b|["']speak["']""", re.IGNORECASE)


def transcript(messages: Sequence[Mapping[str, Any]]) -> str:
    """Return `view["messages"]` for a prompt: one line for each, with the speaker and then the text in JSON quotes."""
    lines, has_rounds = [], len({message["round"] for message in messages}) > 1
    for before, message in zip([None, *messages], messages, strict=False):
        if has_rounds and (before is None or before["round"] != message["round"]):
            lines.append(f"Round {message['round']}")
        speaker = (message["speaker"] or RESEARCHER) + (" (you)" if message["own"] else "")
        lines.append(f"{speaker}: {quoted(message['text'])}")
    return "\n".join(lines) or NO_MESSAGES


def length_request(view: View, language: str = "en") -> str:
    """Return the sentence that asks for a message as long as a person's, or "" if the seat keeps no person's pace."""
    if not (length := view.get("length")):
        return ""
    words = max(1, round(length / CHARACTERS_PER_WORD))
    amount = f"{length} characters" if language[:2] in UNSPACED_LANGUAGES else f"{words} word{'s' * (words > 1)}"
    return f"If you speak, write about {amount}, as briefly as people type in a chat."


def read_speech(reply: str, limit: int) -> str:
    """Return the message in a reply as a person would have typed it, or "" if the model passes."""
    fields = read_object(replies.within_limit(reply))
    if fields is None:
        fields = _fields_of_prose(replies.without_markdown(reply))
    said = next((fields[key] for key in _MESSAGE_KEYS if key in fields), None)
    speaks = fields.get("speak", "true").strip().lower()
    if speaks not in (*_YES, *_NO) or (said is None and speaks in _YES):
        raise Unreadable("The reply does not say whether to speak, and what.")
    if speaks in _NO or not said or not said.strip() or _SILENCE.fullmatch(said):
        return ""
    # Escapes in JSON can hide reasoning and control tokens from the first reading.
    text = replies.unquoted(" ".join(replies.without_markdown(replies.answer_text(said, None)).split()))
    if replies.refuses(text, took_position=True):
        raise Refused("The model refused.")
    if _PLACEHOLDER.fullmatch(text) or read_object(text) is not None:
        raise Unreadable("The reply holds a placeholder or JSON where its message should be.")
    return clean_text(text, limit)


def _fields_of_prose(text: str) -> dict[str, str]:
    """Read the reply of a server that enforces no schema: labelled lines, or the message alone."""
    if labelled := _LABELLED.search(text):
        return {key: value for key, value in labelled.groupdict().items() if value is not None}
    if text.lower().strip(".") == "false" or _SILENCE.fullmatch(text):
        return {"speak": "false"}
    if replies.refuses(text):
        raise Refused("The model refused.")
    if _ABOUT_THE_FORMAT.search(text) or reports_failure(text) or text.lower().strip(".") == "true":
        raise Unreadable("The reply talks about the task, and is not only a message.")
    # What follows the first paragraph is the model's commentary.
    return {"message": re.sub(r"(?i)\A(?:[^\n]{0,100}:\n+|message:)", "", text).partition("\n\n")[0]}


def in_own_voice(text: str, view: View, *, is_hidden: bool) -> str:
    """Return a model's message without a label of its own, and refuse one that imitates the transcript.

    The engine applies this to every game's messages. A hidden agent may not say that it is a model, or echo others.
    """
    own = rf"(?:{re.escape(view['alias'])}|you|me)(?: \(you\))?"
    while label := re.match(rf"(?:{own} ?(?:[:：]|[-–—] )|[\[(]{own}[\])]:?)\s*", text, re.IGNORECASE):
        text = replies.unquoted(text[label.end() :])
    names = {view["alias"], RESEARCHER, *view["speakers"], *(each["speaker"] for each in view["messages"])}
    anyone = "|".join(re.escape(name) for name in names if name)
    if not text or _ANY_LINE.search(text) or re.search(rf"(?<![A-Za-z])(?:{anyone})(?: \(you\)| ?[:：\]])", text):
        raise Unreadable("The reply imitates the transcript, and is not only a message.")
    if is_hidden and _OWNS_UP.search(text.lower().replace("’", "'")):
        raise Refused("The model spoke as an AI.")
    if is_hidden and len(text) >= SHORTEST_ECHO and text in _others_latest(view["messages"]):
        raise Unreadable("The reply only copies someone else's message.")
    return text


def _others_latest(messages: Sequence[Mapping[str, Any]]) -> list[str]:
    return [each["text"] for each in messages[-ECHOED_MESSAGES:] if not each["own"]]
