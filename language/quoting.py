"""Players' texts in prompts."""

import json
import re
import unicodedata

# Servers turn <|im_start|>, <start_of_turn>, </s> and [INST] into control tokens wherever they stand in a prompt.
# Such tokens hold a bar, a colon or an underscore, are in capitals, or are one of a few words. <b> and [sic] are none.
_WORDS = "s|bos|eos|pad|unk|sop|eop|mask|think|image|img|audio|video|system|user|assistant|tools|reasoning"
_OPENS_TOKEN = re.compile(
    rf"<(?=[^\s<>]{{0,30}}(?:[|｜_▁]|[a-z]:[a-z])[^\s<>]{{0,30}}>|/?(?:{_WORDS}|[A-Z]{{3,30}})>)"
    r"|\[(?=/?[gs]?[A-Z_]{3,40}\]|\|[a-zA-Z_]{3,40}\|\])|◁"
)
_JOINERS = "\u200c\u200d"  # Persian words and some emoji need them.
_to_json = json.JSONEncoder(ensure_ascii=False).encode


def quoted(text: str | None) -> str:
    """Return a player's text for a prompt, on one line and in JSON quotes, so that it cannot pose as part of it.

    All that a model could take for a line break, all that people cannot see, and control tokens are escaped.
    """
    if not text:
        return "(nothing)"
    line = _to_json(text)
    if not line.isprintable():  # Few texts need this look at each character, and a prompt can quote hundreds.
        line = "".join(map(_escaped, line))
    return _OPENS_TOKEN.sub(lambda found: f"\\u{ord(found[0]):04x}", line)


def _escaped(character: str) -> str:
    is_unseen = unicodedata.category(character) in ("Cc", "Cf", "Zl", "Zp") and character not in _JOINERS
    return json.dumps(character)[1:-1] if is_unseen else character
