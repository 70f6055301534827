"""A coder's way in, what their page shows and hides, and that no label is lost."""

import re
from datetime import timedelta

import pytest
from django.test import Client
from django.urls import reverse
from django.utils import timezone
from django.utils.html import escape

from accounts import invitations
from accounts.tokens import find_token, issue_token
from analysis.models import Label
from analysis.site.coded_texts import texts_in
from analysis.site.codes import codes_of, wording_of
from analysis.site.human_coding import give_label, next_text
from analysis.site.sample import draw_sample, sample_status
from governance import erasure
from governance.log.sentences import sentences
from sessions.models import Turn

SCALE = {"key": "warmth", "question": "How warm is it?", "options": [], "scale": [1, 5]}
PERCENT = SCALE | {"key": "sure", "question": "How sure is its author?", "scale": [0, 100]}


def test_a_coder_joins_and_signs_in_to_their_texts_without_learning_the_studys_name(team):
    link, client = invitations.invite(team.owner, team.study, "Kim", "coder"), Client()
    work, password = reverse("admin:coding_label", args=[team.study.id]), "a long password of Kim's"
    invited = client.get(link)
    joined = client.post(link, {"username": "kim", "password1": password, "password2": password}, follow=True)
    assert joined.redirect_chain == [(work, 302)] and "no text to label yet" in joined.text
    client.logout()
    assert client.post("/admin/login/", {"username": "kim", "password": password, "next": "/admin/"}).url == work
    home = client.get("/admin/")
    assert work in home.text and "Start your first study" not in home.text
    assert not [page for page in (invited, joined, home) if team.study.name in page.text]
    assert "invited “Kim” to be a coder" in " ".join(sentences(list(team.study.audit_entries.all())))


def test_becoming_a_coder_ends_a_token_for_good(team, tab):
    secret = issue_token(team.analyst, team.study, "old", timezone.now() + timedelta(days=1))
    role = team.study.team.get(user=team.analyst)
    assert "A coder never" in tab("studies_membership_change", role.id).save(role="coder", sees_identifiers="on").text
    for name in ("coder", "analyst"):
        assert tab("studies_membership_change", role.id).save(role=name).is_saved
        assert find_token(secret).state == "revoked"


@pytest.mark.slow
def test_the_page_is_the_same_whatever_the_condition_kind_and_others_labels(team, coder, end_session, with_codes, tab):
    sessions = [end_session(f"zzcondition {number}", agents=2) for number in range(2)]
    with_codes({"sample": 8})
    draw_sample(team.owner, team.study)
    [code], frames, order = codes_of(team.study), set(), []
    for at, turn in enumerate(Turn.objects.filter(session__in=sessions)):
        for name in ("model:zzmodel", "zzperson"):
            Label.objects.create(
                turn=turn, code=code.key, wording=wording_of(code), coder=name, label=code.options[at % 2]
            )
    texts = [text for each in sessions for text in texts_in(team.study, each.name, [code])[code.key].values()]
    page = tab("coding_label", team.study.id, by="coder")
    while "text" in page.inputs:
        *context, said = re.findall(r'<p class="text" dir="auto">(.*?)</p>', page.text)
        [text] = [each for each in texts if escape(each.text) == said]
        assert context == [escape(line.text) for line in text.context]
        shown = re.sub(r"\w{64}", "", page.text)  # without the random CSRF token
        assert not re.search(f"zz|Our study|{text.player}|{text.session}|agent|human|checked|<b>more", shown)
        varying = r'<div class="earlier">.*?</div>|Words number \d+|Speaker \d|[0-9a-f]{24}\b|"\d+" max|\d+ of'
        frames.add(re.sub(varying, "", shown))
        order.append(texts.index(text))
        page = page.save(answer_0="Yes")
    assert len(frames) == 2  # The first has no way back.
    assert sorted(order) == list(range(16)) and [at // 8 for at in order] != sorted(at // 8 for at in order)
    assert "labelled every text" in page.text
    logged = team.study.audit_entries.filter(actor="coder").order_by("id")
    assert [entry.action for entry in logged] == ["sample read", "sample labelled"]


@pytest.mark.slow
def test_labels_survive_a_double_submit_a_second_coder_and_mending(team, coder, end_session, with_codes, tab):
    end_session("first")
    with_codes({"sample": 1}, SCALE | {"sample": 1})
    draw_sample(team.owner, team.study)
    mine, theirs = (tab("coding_label", team.study.id, by=who) for who in ("coder", "analyst"))
    refused = mine.save(answer_0="Yes", answer_1="9")
    assert "a number from 1 to 5" in refused.text and refused["answer_0"] == "Yes" and not Label.objects.exists()
    assert "Nothing was stored" in theirs.save(text=mine["text"], answer_0="No", answer_1="1").text
    for page, answer in ((mine, "Yes"), (theirs, "No"), (mine, "Yes")):
        assert page.save(answer_0=answer, answer_1="4").is_saved
    back = tab("coding_label", team.study.id, by="coder", text=next_text(coder, team.study).back)
    assert (back["answer_0"], back["answer_1"]) == ("Yes", "4")
    back.save(answer_1="2")
    stored = sorted(Label.objects.values_list("user__username", "label"))
    assert stored == [("analyst", "4"), ("analyst", "No"), ("coder", "2"), ("coder", "Yes")]
    assert sample_status(team.study).coders == {"analyst": 2, "coder": 2}
    assert team.study.audit_entries.filter(action="labels changed").count() == 1


def test_coders_finish_the_sample_first_and_each_code_keeps_its_context(team, coder, end_session, with_codes):
    end_session("first")
    with_codes({}, {"key": "alone", "question": "Is it long?", "context": 0})
    draw_sample(team.owner, team.study)
    contexts = []
    for actor in (coder, team.analyst) * 2:
        screen = next_text(actor, team.study)
        contexts += [code.context for code in screen.codes]
        give_label(actor, team.study, screen.handle, ["No"])
    assert contexts == [0, 0, 2, 2] and sample_status(team.study).missing == 0


def test_an_option_that_is_a_digit_is_chosen_by_that_digit(team, coder, end_session, with_codes, tab):
    end_session("first")
    with_codes({"options": ["0", "1"]})
    draw_sample(team.owner, team.study)
    page = tab("coding_label", team.study.id, by="coder")
    assert re.findall(r'value="(.)" data-key="(.)"', page.text) == [("0", "0"), ("1", "1")]


@pytest.mark.parametrize("change", ["erasure", "edit"])
def test_an_open_page_stores_nothing_once_its_text_or_question_is_gone(
    team, coder, end_session, with_codes, tab, change
):
    end_session("first")
    with_codes({"sample": 1})
    draw_sample(team.owner, team.study)
    page, turn = tab("coding_label", team.study.id, by="coder"), Turn.objects.get(draws__isnull=False)
    if change == "erasure":
        erasure.erase(team.owner, turn.seat.participant)
    else:
        with_codes({"sample": 1, "question": "Does it give a reason?"})
    after = page.save(answer_0="Yes")
    assert "Nothing was stored" in after.text and not Label.objects.exists() and "answer_0" not in after.inputs
    assert (escape(turn.text) in after.text) == (change == "edit")


@pytest.mark.slow
def test_by_keyboard_and_on_a_phone_without_javascript(
    transactional_db, team, coder, end_session, with_codes, live_server, new_page, audit
):
    end_session("first")
    with_codes({}, SCALE, PERCENT)
    draw_sample(team.owner, team.study)

    def opened(**options):
        page = new_page(**options)
        cookie = {"name": "sessionid", "value": team.client("coder").cookies["sessionid"].value, "url": live_server.url}
        page.context.add_cookies([cookie])
        page.goto(live_server.url + reverse("admin:coding_label", args=[team.study.id]))
        return page

    def press(*keys):
        with page.expect_navigation():
            for key in keys:
                page.keyboard.press(key)

    def given():
        return list(Label.objects.filter(user=coder).order_by("id").values_list("label", flat=True))

    page = opened()
    audit(page, "Label texts")
    press("7", "1", "b", "2", "4", "7", "5", "Enter")
    assert given() == ["Yes", "4", "75"]
    press("b")
    press("1", "Enter", "Enter")
    assert given() == ["No", "4", "75"]
    phone = opened(java_script_enabled=False, viewport={"width": 320, "height": 640})
    phone.get_by_label("Yes").check()
    phone.get_by_label("5", exact=True).check()
    phone.get_by_label("A number from 0 to 100").fill("2.5")
    phone.get_by_role("button", name="Save and go on").click()
    phone.get_by_text("You have labelled every text").wait_for()
    assert given()[3:] == ["Yes", "5", "2.5"]
