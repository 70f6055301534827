import pytest

from benchmarks.loopback import Answer, Loopback, error
from language import chat, endpoint_check

PROMPT = [{"role": "user", "content": [chat.image_part(b"png"), chat.text_part("Describe the figure. " * 200)]}]
REQUEST = chat.Request(PROMPT, temperature=0.7, max_tokens=100, schema={"type": "object"})


def check(server, concurrency=4):
    return endpoint_check.check(chat.Target(server.url, "m"), REQUEST, concurrency=concurrency, timeout=30)


def said(report, level):
    return " ".join(finding.text for finding in report.findings if finding.level == level)


def test_a_sound_server_passes_on_the_real_prompt_and_image(loopback):
    report = check(loopback, concurrency=1)
    assert {finding.level for finding in report.findings} == {"ok"}
    assert (loopback.requests[0]["messages"], loopback.peak) == (PROMPT, 1)


def test_refused_settings_are_adjusted_and_named(loopback):
    refusals = {
        "max_tokens": error(400, "'max_tokens' is not supported. Use 'max_completion_tokens' instead."),
        "temperature": Answer(status=400, body={"error": "temperature must be 1"}),
        "response_format": error(400, "response_format is unavailable"),
    }
    loopback.respond = lambda body: next((refusals[name] for name in refusals if name in body), None)
    report = check(loopback)
    assert not report.problems
    sent = chat.parameters(chat.Target("", "", adjustments=report.adjustments), REQUEST)
    assert sent == {"max_completion_tokens": 100}
    assert all(name in said(report, "warning") for name in refusals)


@pytest.mark.parametrize(
    ("answer", "level", "words"),
    [
        (error(401, "No"), "problem", "refused the key"),
        (error(404, "No such model"), "problem", "does not know this model"),
        (error(400, "Image input is not supported"), "problem", "takes no images"),
        (error(400, "Exceeds the context window"), "problem", "does not fit"),
        (error(400, "Bad temperature"), "problem", "refused a setting"),
        (error(429, "Later", retry_after="0"), "problem", "busy"),
        (Answer(prompt_tokens=128), "warning", "128 tokens for any prompt"),
        (Answer(prompt_tokens=1000), "warning", "take no images"),
        (Answer("Always this."), "warning", "ignore the temperature"),
        (Answer(body={"choices": [{"message": {"content": "A fox."}}]}), "warning", "no token counts"),
    ],
)
def test_faults_are_put_in_plain_words(loopback, answer, level, words):
    loopback.respond = lambda body: answer
    assert words in said(check(loopback), level)


@pytest.mark.parametrize("counted", [128, 1024])
def test_a_prompt_that_is_cut_without_a_word(loopback, counted):
    loopback.script.append(Answer(prompt_tokens=counted))
    assert f"read only {counted:,}" in said(check(loopback), "problem")


@pytest.mark.slow
@pytest.mark.parametrize("serial", [True, False])
def test_a_server_that_takes_one_request_at_a_time(serial):
    with Loopback(0.5, serial=serial) as server:
        server.script.extend([Answer(delay=0)] * 2)
        assert ("one request at a time" in said(check(server), "warning")) == serial
