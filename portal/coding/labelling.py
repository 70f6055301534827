"""The page on which a person labels one text. Its template gets nothing of the study but the text and the questions."""

from dataclasses import dataclass

from django.contrib import messages
from django.http import HttpResponse
from django.shortcuts import redirect

from analysis.coding.codebook import Code
from analysis.site.human_coding import give_label, next_text
from language.errors import InputError
from portal.admin.own_pages import SignedIn, page
from portal.admin.scoping import scoped_or_404
from studies.access import Right, may, studies_for
from studies.models import Study

DIGITS = "1234567890"


@dataclass
class Question:
    """`choices` pairs each answer with its key. Without any, a number between `ends` is typed."""

    text: str
    answer: str
    choices: list[tuple[str, str]]
    ends: list[str]


def _question(code: Code, answer: str) -> Question:
    ends, options = [f"{end:.15g}" for end in code.scale or ()], code.options
    if ends and set(ends) <= set(DIGITS) and int(ends[1]) - int(ends[0]) > 1:
        options = [str(point) for point in range(int(ends[0]), int(ends[1]) + 1)]
    if any(option.isdecimal() for option in options):  # The key 1 must never choose the answer 0.
        keys = [option if option in set(DIGITS) else "" for option in options]
    else:
        keys = [DIGITS[at : at + 1] for at in range(len(options))]
    return Question(code.question, answer, list(zip(options, keys, strict=True)), ends)


def label(request: SignedIn, pk: int) -> HttpResponse:
    study = studies_for(request.user, Right.CODE).filter(pk=pk).first() or scoped_or_404(
        request, Right.CODE, Study, pk=pk
    )
    handle = request.POST.get("text") or request.GET.get("text", "")
    sent = [request.POST.get(f"answer_{at}", "") for at in range(len(request.POST))]
    if request.method == "POST":
        try:
            give_label(request.user, study, handle, sent)
            return redirect(request.path)
        except InputError as error:
            messages.error(request, str(error))
    screen = next_text(request.user, study, handle)
    kept = dict(enumerate(sent if screen.handle == handle else []))
    questions = [
        _question(code, kept.get(at) or screen.labels.get(code.key, "")) for at, code in enumerate(screen.codes)
    ]
    shown = {name: getattr(screen, name) for name in ("done", "total", "handle", "back")}
    if screen.text:
        shown |= {"context": screen.text.context, "speaker": screen.text.speaker, "text": screen.text.text}
    known = study if may(request.user, Right.VIEW, study) else None
    shown |= {"questions": questions, "is_mending": bool(screen.codes) and len(screen.labels) == len(screen.codes)}
    return page(request, "admin/coding/label.html", "Label texts", known, **shown)
