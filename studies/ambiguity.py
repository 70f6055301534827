"""The ambiguity index of a figure: the mean pairwise cosine of independent descriptions. High means unambiguous."""

import time
from collections import defaultdict
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor

import numpy as np

from language import chat, replies
from language.chat_errors import ChatError, Fault
from language.embedder import embed
from language.errors import InputError
from language.tables import read_table
from studies.endpoints import find_endpoint
from studies.figure_library import figure_name
from studies.figures import check_visible, flatten
from studies.models import Figure, FigureChoice

MAX_DESCRIPTIONS = 2000
MAX_CHARACTERS = 2000
NAME_COLUMNS = ("figure", "tangram", "image", "file", "name")

ATTEMPTS = 4
CALL_SECONDS = 120
MAX_WAIT = 60
# These calls bypass the agents' queue, so they leave most of an endpoint to any live session.
CALLS_AT_ONCE = 4
PASSING_FAULTS = (Fault.BUSY, Fault.SERVER, Fault.TIMEOUT, Fault.MALFORMED, Fault.UNREACHABLE)


def ambiguity_index(descriptions: Sequence[str]) -> float | None:
    """Undefined for fewer than two descriptions. A repeated description counts each time."""
    if len(descriptions) < 2:
        return None
    vectors = embed(descriptions).astype(float)
    return float(np.clip((vectors @ vectors.T)[np.triu_indices(len(vectors), 1)].mean(), -1, 1))


def read_descriptions(content: bytes, file_name: str) -> dict[str, list[str]]:
    """The descriptions of each figure, from a table with one description a row. Empty ones drop out."""
    table = read_table(content, file_name, required=["description"], optional=NAME_COLUMNS)
    column = next((each for each in NAME_COLUMNS if each in table.columns), None)
    if column is None:
        raise InputError(f"{file_name} needs a column that names the figure: {', '.join(NAME_COLUMNS)}.")
    found: dict[str, list[str]] = defaultdict(list)
    for number, row in table.rows():
        if not row["description"]:
            continue
        if not row[column]:
            raise InputError(f"{file_name}, row {number}: the description names no figure.")
        texts = found[figure_name(row[column])]
        texts.append(row["description"])
        if len(texts) > MAX_DESCRIPTIONS or len(texts[-1]) > MAX_CHARACTERS:
            raise InputError(
                f"{file_name}, row {number}: a figure may have {MAX_DESCRIPTIONS:,} descriptions "
                f"of {MAX_CHARACTERS:,} characters at most."
            )
    if not found:
        raise InputError(f"{file_name} has no text in its description column.")
    return dict(found)


def measure_queued(study_id: int) -> None:
    """Give each waiting figure its index. One that has no descriptions yet is described by the study's model."""
    queued = Figure.objects.filter(study=study_id).exclude(queued_at=None).order_by("name")
    while figure := queued.first():
        # Matches nothing if the figure was queued afresh or the queue was stopped meanwhile.
        unchanged = queued.filter(id=figure.id, queued_at=figure.queued_at)
        try:
            if not figure.descriptions:
                choice = FigureChoice.objects.get(study=study_id)
                check_visible(figure, choice.background)
                figure.descriptions, figure.described_by = _describe(figure, choice)
            index = ambiguity_index(figure.descriptions)
        except InputError as error:
            unchanged.update(queued_at=None, problem=str(error)[:1000])
        except ChatError as error:  # the others would fail in the same way
            queued.filter(descriptions=[]).update(queued_at=None, problem=str(error)[:1000])
        else:
            unchanged.update(
                queued_at=None,
                descriptions=figure.descriptions,
                described_by=figure.described_by,
                index=index,
                problem="It has fewer than two readable descriptions." if index is None else "",
            )


def _describe(figure: Figure, choice: FigureChoice) -> tuple[list[str], str]:
    """The descriptions, each from a call of its own, and who gave them."""
    endpoint = choice.endpoint or find_endpoint("")
    target = endpoint.target(choice.model)
    content = [chat.image_part(flatten(figure, choice.background)), chat.text_part(choice.prompt)]
    request = chat.Request([{"role": "user", "content": content}], choice.temperature, choice.max_tokens)
    with ThreadPoolExecutor(min(endpoint.concurrency, CALLS_AT_ONCE)) as pool:
        texts = list(pool.map(lambda _: _ask(target, request), range(choice.samples)))
    temperature = chat.parameters(target, request).get("temperature", "the server's own")
    return [text for text in texts if text], f"{target.model}, temperature {temperature}, on {choice.background}"


def _ask(target: chat.Target, request: chat.Request) -> str | None:
    """One description, or None if no reply could be read."""
    for attempt in range(1, ATTEMPTS + 1):
        try:
            reply = chat.complete(target, request, CALL_SECONDS)
            return replies.read_sentence(replies.answer_text(reply.content, reply.finish_reason))
        except replies.Unreadable:
            continue
        except ChatError as error:
            if error.fault not in PASSING_FAULTS or attempt == ATTEMPTS:
                raise
            time.sleep(min(2**attempt if error.retry_after is None else error.retry_after, MAX_WAIT))
    return None
