"""Tries an endpoint with a study's longest prompt and real image, and says in plain words what it found."""

import time
from concurrent.futures import as_completed
from dataclasses import dataclass, field, replace
from typing import Literal

from language import chat, prompt_size
from language.chat_errors import ChatError, Fault

Level = Literal["ok", "warning", "problem"]

SAMPLES = 4
PROBE_TOKENS = 24
PROBE = chat.Request(
    [{"role": "user", "content": "Invent an odd name for a boat and say who owns it."}], 1.0, PROBE_TOKENS
)
# A server that cuts a prompt to fit counts exactly its context.
USUAL_CONTEXTS = {2**power for power in range(10, 18)}
BUSY_RETRIES = 2
LONGEST_WAIT = 10
# Below this, the time of a call is mostly the network's and ours, and says nothing about a queue.
SHORTEST_TIMED = 0.1


@dataclass(frozen=True)
class Finding:
    level: Level
    text: str


@dataclass
class Report:
    adjustments: frozenset[str] = frozenset()
    findings: list[Finding] = field(default_factory=list)
    seconds: float = 0  # that the longest prompt took

    @property
    def problems(self) -> list[str]:
        return [finding.text for finding in self.findings if finding.level == "problem"]

    def say(self, level: Level, text: str) -> None:
        self.findings.append(Finding(level, text))


def check(target: chat.Target, request: chat.Request, *, concurrency: int, timeout: float) -> Report:
    """Make at most a dozen calls. The report's adjustments are what this server needs for requests like this one."""
    report = Report()
    try:
        target, reply = _settle(replace(target, adjustments=frozenset()), request, timeout)
    except ChatError as error:
        report.say("problem", str(error))
        return report
    report.adjustments, report.seconds = target.adjustments, reply.seconds
    report.say("ok", f"{target.model} answered the longest prompt in {reply.seconds:.1f} s.")
    for change in chat.described(target.adjustments):
        report.say("warning", change)
    try:
        _check_length(report, target, request, reply, timeout)
        if prompt_size.count_images(request.messages):
            _check_image(report, target, request, reply, timeout)
        _check_sampling(report, target, concurrency, timeout)
    except ChatError as error:
        report.say("warning", f"The check could not be finished. {error}")
    return report


def misfit(target: chat.Target, request: chat.Request, timeout: float) -> str | None:
    """Why a prompt does not fit the model's context, if a call shows that. Other faults are left to the real calls."""
    report = Report()
    try:
        target, reply = _settle(target, request, timeout)
        _check_length(report, target, request, reply, timeout)
    except ChatError as error:
        return str(error) if error.fault is Fault.CONTEXT else None
    return next(iter(report.problems), None)


def _settle(target: chat.Target, request: chat.Request, timeout: float) -> tuple[chat.Target, chat.Reply]:
    waits = 0
    while True:
        try:
            return target, chat.complete(target, request, timeout)
        except ChatError as error:
            if adjustment := chat.remedy(target, error):
                target = replace(target, adjustments=target.adjustments | {adjustment})
            elif error.fault is Fault.BUSY and waits < BUSY_RETRIES:
                waits += 1
                time.sleep(min(1 if error.retry_after is None else error.retry_after, LONGEST_WAIT))
            else:
                raise


def _check_length(
    report: Report, target: chat.Target, request: chat.Request, reply: chat.Reply, timeout: float
) -> None:
    counted, expected = reply.prompt_tokens, prompt_size.estimate_tokens(request.messages)
    if counted is None:
        report.say(
            "warning", "The server reports no token counts, so costs are estimates and a cut prompt goes unseen."
        )
    elif not (
        prompt_size.was_truncated(request.messages, counted) or (counted in USUAL_CONTEXTS and counted < expected)
    ):
        report.say("ok", f"The longest prompt takes {counted:,} tokens and fits.")
    elif chat.complete(target, PROBE, timeout).prompt_tokens == counted:
        report.say("warning", f"The server counts {counted:,} tokens for any prompt, so a cut prompt goes unseen.")
    else:
        report.say(
            "problem",
            f"The server read only {counted:,} of about {expected:,} tokens: the prompt does not fit the "
            "model's context. Raise the context on the server, or shorten the prompt.",
        )


def _check_image(report: Report, target: chat.Target, request: chat.Request, reply: chat.Reply, timeout: float) -> None:
    """A server that drops the image without a word counts the same tokens without it."""
    if reply.prompt_tokens is None:
        report.say("warning", "The server accepts the image, but gives no way to tell whether the model sees it.")
        return
    blind = [
        message
        if isinstance(message["content"], str)
        else {**message, "content": [part for part in message["content"] if part["type"] == "text"]}
        for message in request.messages
    ]
    without = chat.complete(target, replace(request, messages=blind, max_tokens=PROBE_TOKENS), timeout)
    if without.prompt_tokens == reply.prompt_tokens:
        # Only a warning: some servers do show the image and leave it out of their count.
        report.say("warning", "The model may take no images: the server counts the same tokens without the figure.")
    else:
        report.say("ok", "The model takes the image.")


def _check_sampling(report: Report, target: chat.Target, concurrency: int, timeout: float) -> None:
    """Ask one open question several times: the replies show whether it samples, and their times whether it queues."""
    together = min(concurrency, SAMPLES)
    replies = [chat.complete(target, PROBE, timeout) for _ in range(max(1, SAMPLES - together))]
    alone = min(reply.seconds for reply in replies)
    replies += [call.result() for call in as_completed([chat.start(target, PROBE, timeout) for _ in range(together)])]

    if any(reply.content for reply in replies) and "no_temperature" not in target.adjustments:
        if len({reply.content for reply in replies}) == 1:
            report.say(
                "warning",
                f"The server seems to ignore the temperature: {len(replies)} replies to an open question were the "
                "same, so agents that get the same prompt will write the same text.",
            )
        else:
            report.say("ok", "Replies vary, as they should at this temperature.")
    if together > 1 and alone >= SHORTEST_TIMED:
        times = [reply.seconds for reply in replies[-together:]]
        if max(times) > 0.8 * together * alone and max(times) > 0.6 * together * min(times):
            report.say(
                "warning",
                f"The server seems to serve one request at a time: {together} at once took {max(times):.1f} s, "
                f"and one alone {alone:.1f} s. Set the concurrency to 1, or let the server run more.",
            )
        else:
            report.say("ok", f"The server answers {together} requests at once.")
