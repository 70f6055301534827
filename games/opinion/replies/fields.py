"""The parts of a reply that holds a stance, whether it is JSON, labelled lines or prose."""

import re
from dataclasses import dataclass, field

from games.opinion.replies.declarations import stance_of
from language.loose_json import OPENS_JSON, PAIR, value_of
from language.replies import Refused, Unreadable, refuses, unquoted, within_limit, without_markdown


def _pattern(source: str) -> re.Pattern[str]:
    return re.compile(source, re.IGNORECASE | re.MULTILINE)


_WORDS = (
    r"(?:neither agree nor disagree|neutral"
    r"|(?:(?:strong(?:ly)?|somewhat|slightly|mostly|moderately)[ _-]?)?(?:dis)?agree"
    r"(?: strongly|, strongly(?! ?\w))?)\b"
)
_NUMBER = r"[-+−–‐‑－＋]? ?\d{1,3}(?:\.\d{1,3})?"
_STATED = (
    rf"(?:[(\[]?{_NUMBER}[)\]]? ?[-–—:=,/]? ?)?[(\[\"'“]?(?P<words>{_WORDS})[)\]\"'”]?"
    rf"(?:,? ?[(\[=]? ?{_NUMBER}[)\]]?(?! ?[\w%]))?"
)
# "Neutral to Agree", with no "from", may be a range.
_CHANGE = rf"(?:from {_WORDS}(?: \({_NUMBER}\))? to|(?:from )?{_WORDS}(?: \({_NUMBER}\))? (?:->|→)) "
_HISTORY = rf"\((?:unchanged|no change|(?:previously|was|(?:moved |changed |up |down )?from) {_WORDS})\)"
_BREAK = rf"(?:[ \t]*(?:$|[.:;,!|]|[-–—](?=\s)|—|{_HISTORY})|(?= (?:because|since|as(?! far| long| to| for))\b))"
_SOMEONE = r"(?:speakers?|agents?|players?|participants?|neighbou?rs?|[a-z]\d+)\b"
_OPENS_WITH_STANCE = _pattern(
    rf"(?:i )?(?:(?:still|now|remain|am) )?{_STATED}(?: with (?:the|this) statement)?{_BREAK}"
)
# What follows a stance may qualify it, as in "Neutral, leaning agree", or make it one of a list.
_QUALIFIES = _pattern(
    rf"[\s.]*(?:not really|(?:(?:or|and|but|to|towards?|lean\w*|closer?|almost|nearly|maybe|\d+,) ){{0,4}}{_WORDS})"
)
_KINDS = {
    "words": r"stance|opinion|position|answer|label|verdict",
    "number": r"value|score|number|rating|numeric",
    "text": r"justification|reasons?|reasoning|explanation|rationale|argument",
}
_NAME = (
    r"(?P<qualifier>(?:(?:my|your|updated?|new|final|revised|current|numeric(?:al)?|brief|short|stance|opinion"
    r"|corresponding|previous|old|last|prior|initial|original)[ _]?){0,3}?)"
    rf"(?:{'|'.join(f'(?P<{kind}>{names})' for kind, names in _KINDS.items())})"
    r"(?:[ _]in[ _]words| ?\([^()\n]{0,40}\))?"
)
_KEY = _pattern(_NAME)
_FIELD = _pattern(
    rf"(?:(?P<line>^)[ \t]{{0,8}}(?:[-*•]|\(?\d[.)])? ?|(?<=[,;.|)] )|(?<=\w )(?=(?-i:[A-Z])))"
    rf"{_NAME}(?: ?[:：=]| [-–—] |(?(line)$|(?!)))"
)
_EARLIER = _pattern(r"previous|old|last|prior|initial|original")
_SPEAKER_HEADING = _pattern(rf"^{_SOMEONE} ?#?\d{{0,4}}:?\s*\Z")
_SIGN_OFF = _pattern(
    r"\n[ \t]{0,8}(?:\(?(?:note|word count):|\(\d+ words\)|let me know|i hope th|hope this|would you like)[\s\S]*"
)
_NEIGHBOUR = _pattern(
    rf"^[ \t]{{0,8}}(?:[-*•] )?(?!round)"
    r"(?:[a-z]{1,12} ?#?\d{1,4}|(?:agent|player|participant|neighbou?r) [a-z]|you)"
    rf"(?:, an? \w+)? ?[(\[:,-] ?(?:stance: )?{_STATED}.*$"
)
_ADDRESSED = _pattern(r"your (?:last |current )?stance (?:is|was)\b")
_NO_WORDS = re.compile(r"""["']stance["']\s{0,9}:\s{0,9}(?:null|None|""|''|\[)""", re.IGNORECASE)
_PLACEHOLDER = _pattern(
    r"[<\[{].*[>\]}]\.?|(?:your |a short |the )?(?:justification|reason)s?(?: here|, in about \d+ words)?\.?"
    r"|string|n/a|null|none"
)


@dataclass
class Fields:
    words: list[str] = field(default_factory=list)
    number: list[str] = field(default_factory=list)
    text: list[str] = field(default_factory=list)
    # Free text, which must not take back or contradict the stance.
    prose: str = ""
    # The text came under the name that the prompt asks for, so a "reasoning" beside it is the model's own.
    is_justified: bool = False

    def add(self, name: re.Match[str], value: str) -> None:
        justifies = (name["text"] or "").lower() == "justification"
        if _EARLIER.search(name["qualifier"]) or not value.strip():
            return
        if justifies or not (name["text"] and self.is_justified):
            getattr(self, next(kind for kind in _KINDS if name[kind])).append(value.strip())
            self.is_justified |= justifies


def read_fields(text: str) -> Fields:
    text = re.sub(r"<(stance|value|justification)>([^<]*)</\1>", r"\n\1: \2\n", within_limit(text))
    if re.match(r'\s*"\w+":', text):
        text = "{" + text
    return _from_json(text) or _from_lines(without_markdown(text))


def _from_json(text: str) -> Fields | None:
    """Read pair by pair, since models break JSON in small ways: +1, single quotes, a last comma, a bare quote."""
    opening = OPENS_JSON.search(text)
    if opening is None:
        return None
    fields = Fields()
    pairs = [
        (name, pair) for pair in PAIR.finditer(text, opening.start()) if (name := _KEY.fullmatch(pair["key"].strip()))
    ]
    for name, pair in pairs:
        if (value := value_of(pair)) != "null":
            fields.add(name, without_markdown(value))
    if not pairs:
        if text.lstrip("`json \n[").startswith("{"):
            raise Unreadable("The reply's JSON holds neither a stance nor a justification.")
        return None
    if _NO_WORDS.search(text):
        fields.words.append("")
    fields.prose = f"{text[: opening.start()]}\n{text[pairs[-1][1].end() :].rpartition('}')[2]}".strip()
    return fields


def _from_lines(text: str) -> Fields:
    text, echoed = _NEIGHBOUR.subn("", _SIGN_OFF.sub("", text))
    names: list[re.Match[str]] = []
    for name in _FIELD.finditer(text):
        # Within a justification, only a new line begins a new field.
        if name["line"] is not None or not (names and names[-1]["text"]):
            names.append(name)
    fields = Fields()
    loose = [text[: names[0].start()] if names else text]
    if names and _SPEAKER_HEADING.search(loose[0]):
        raise Unreadable("The reply only repeats the prompt.")
    for name, end in zip(names, [*(name.start() for name in names[1:]), len(text)], strict=False):
        value = text[name.end() : end].strip()
        if not name["text"]:
            value, _, rest = value.partition("\n")
            loose.append(rest)
        fields.add(name, value)
    if fields.words:
        # What stands before the stance is a preamble, unless nothing else could be the justification.
        opening = _OPENS_WITH_STANCE.match(fields.words[-1])
        rest = "\n".join([fields.words[-1][opening.end() :] if opening else "", *loose[1:]])
        if opening and not _QUALIFIES.match(rest):
            fields.words[-1] = opening["words"]
        if any("current" in name["qualifier"].lower() for name in names):
            # The current stance may be the one that the model is about to leave.
            fields.prose = text
        fields.text = fields.text or [rest if rest.strip() or echoed or loose[0].strip().endswith(":") else loose[0]]
        if not opening and not fields.text[-1].strip() and len(fields.words[-1].split()) > 5:
            fields.text = fields.words[-1:]  # "Answer: I agree that ..."
    elif echoed:
        raise Unreadable("The reply only repeats the prompt.")
    else:
        _from_prose("\n".join(loose).strip(), fields)
    return fields


def _from_prose(text: str, fields: Fields) -> None:
    text = re.sub(r"(?m)^[ \t]{0,8}(?:\(?[1-3][.)]|[*•]|-(?= \D))[ \t]+", "", unquoted(text))
    text = re.sub(r"\A[^\n]{0,100}\b(?:here|response|answer)\b[^\n]{0,100}:\n+", "", text, flags=re.IGNORECASE)
    fields.prose = "\n".join([text, *fields.text])
    openings = [
        found for line in text.splitlines() if line[:2].lower() != "i " and (found := _OPENS_WITH_STANCE.match(line))
    ]
    if openings and text.startswith(openings[0][0]):
        fields.words = [opening["words"] for opening in openings]
        text = re.sub(rf"\A\s*\(?{_NUMBER}\)?[ \t]*\n", "", text[openings[0].end() :])
        if _QUALIFIES.match(text):
            fields.words.append(text)
    fields.text = fields.text or [text]


def named_stance(stated: str) -> int | float | None:
    """A field's stance: an int for words of the scale, a float for a bare number, and None for anything else."""
    stated = unquoted(stated.rstrip(" ,;|")).rstrip(".")
    if found := re.fullmatch(rf"(?:i |{_CHANGE})?{_STATED}", stated, re.IGNORECASE):
        return stance_of(found["words"])
    if re.fullmatch(_NUMBER, stated):
        return float(re.sub("[−–‐‑－]", "-", stated).replace("＋", "").replace(" ", ""))
    return None


def justification_of(fields: Fields, *, took_position: bool) -> str:
    text = unquoted(" ".join(fields.text[-1].split()).lstrip("-–—:,.>| ")) if fields.text else ""
    text = "".join(filter(str.isprintable, text))
    if refuses(text, took_position=took_position):
        raise Refused("The model refused.")
    if not any(character.isalpha() for character in text) or _PLACEHOLDER.fullmatch(text):
        raise Unreadable("The reply gives no justification.")
    if _NEIGHBOUR.match(text) or _ADDRESSED.match(text):
        raise Unreadable("The reply only repeats the prompt.")
    return text
