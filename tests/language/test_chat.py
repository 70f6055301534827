import pytest

from benchmarks.loopback import Answer, error
from language import chat
from language.chat_errors import ChatError, Fault

HELLO = chat.Request([{"role": "user", "content": "Hello"}], temperature=0.7, max_tokens=9)
KEY = "sk-test-1234567890"


def fail(server, answer, timeout=30):
    server.script.append(answer)
    with pytest.raises(ChatError) as raised:
        chat.complete(chat.Target(server.url, "m", KEY), HELLO, timeout)
    return raised.value


def test_a_call_sends_its_settings_and_nothing_from_the_environment(loopback, monkeypatch):
    for name in ("OPENAI_API_KEY", "OPENAI_ADMIN_KEY", "OPENAI_ORG_ID", "OPENAI_PROJECT_ID"):
        monkeypatch.setenv(name, "ambient")
    monkeypatch.setenv("OPENAI_CUSTOM_HEADERS", "Authorization: Bearer ambient\nX-Team: ambient")
    loopback.script.append("Hi")
    assert chat.complete(chat.Target(loopback.url, "m"), HELLO, 30).content == "Hi"
    chat.complete(chat.Target(loopback.url, "m", KEY), HELLO, 30)
    assert loopback.requests[0] == {"model": "m", "messages": HELLO.messages, "temperature": 0.7, "max_tokens": 9}
    assert [headers.get("authorization") for headers in loopback.headers] == [None, f"Bearer {KEY}"]
    assert "ambient" not in str(loopback.headers)


@pytest.mark.parametrize(
    ("answer", "fault"),
    [
        (error(429, "Slow down"), Fault.BUSY),
        (error(429, "Quota exceeded for requests per minute"), Fault.BUSY),
        (Answer(status=503, body=b"<html>Down</html>"), Fault.BUSY),
        (error(429, "You exceeded your current quota", "insufficient_quota"), Fault.QUOTA),
        (error(402, "Pay"), Fault.QUOTA),
        (error(401, f"Incorrect API key provided: {KEY[:12]}***"), Fault.KEY),
        (error(404, "The model `m` does not exist"), Fault.MODEL),
        (Answer(status=400, body={"error": "model 'm' not found"}), Fault.MODEL),
        (Answer(status=307, body={}, headers={"Location": "/v1/chat/completions"}), Fault.MODEL),
        (error(400, "Maximum context length is 4096 tokens; lower max_tokens"), Fault.CONTEXT),
        (Answer(status=400, body={"error": "temperature is not supported"}), Fault.PARAMETER),
        (Answer(status=422, body={"detail": [{"loc": ["body", "max_tokens"], "msg": "Extra"}]}), Fault.PARAMETER),
        (error(400, "m is not a multimodal model"), Fault.IMAGES),
        (error(400, f"No, {KEY}"), Fault.REFUSED),
        (error(500, "Oops"), Fault.SERVER),
        (Answer(body={"error": {"code": 429, "message": "Upstream"}}), Fault.BUSY),
        (Answer(body={"choices": []}), Fault.MALFORMED),
        (Answer(body=b"<html>"), Fault.MALFORMED),
        (Answer("x" * 3_000_000), Fault.MALFORMED),
        (Answer(hang_up=True), Fault.UNREACHABLE),
    ],
)
def test_faults_are_sorted_never_retried_and_never_show_the_key(loopback, answer, fault):
    raised = fail(loopback, answer)
    assert (raised.fault, loopback.count) == (fault, 1)
    assert KEY[:10] not in str(raised) + repr(chat.Target("u", "m", KEY))


@pytest.mark.parametrize("answer", [Answer(trickle=True), Answer(delay=600)])
def test_the_deadline_ends_a_server_that_trickles_or_never_answers(loopback, answer):
    assert fail(loopback, answer, timeout=0.2).fault == Fault.TIMEOUT


@pytest.mark.parametrize(("header", "wait"), [("7", 7), ("Wed, 21 Oct 2015 07:28:00 GMT", 0), ("soon", None)])
def test_retry_after(loopback, header, wait):
    assert fail(loopback, error(429, "Slow down", retry_after=header)).retry_after == wait


def test_a_reply_without_usage_has_unknown_tokens(loopback):
    loopback.script.append(Answer(body={"choices": [{"message": {"content": [chat.text_part("Hi\0")]}}]}))
    reply = chat.complete(chat.Target(loopback.url, "m"), HELLO, 30)
    assert (reply.content, reply.prompt_tokens, reply.completion_tokens) == ("Hi\ufffd", None, None)


def test_a_reply_that_quotes_the_key_loses_it(loopback):
    loopback.script.append(f"You sent {KEY}.")
    assert chat.complete(chat.Target(loopback.url, "m", KEY), HELLO, 30).content == "You sent [key]."
