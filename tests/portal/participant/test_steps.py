from datetime import timedelta
from decimal import Decimal
from hashlib import sha256
from html import unescape

import pytest
from icalendar import Calendar

from language.errors import InputError
from payments.ledger import owed
from portal.demo import ensure_demo
from questionnaires import building
from sessions.engine import controls
from sessions.seating import lobby
from studies.models import Consent, Endpoint, Participant, Protocol, Recruitment
from studies.participants import consent, recruitment, support, wording
from studies.participants.recruitment import completion_code
from tests.fixtures.path import Visitor

SONA = "https://lab.sona.example/webstudy_credit.aspx?experiment_id=1&credit_token=t0&survey_code=XXXX"


def test_consent_records_the_version_its_hash_and_the_time_and_names_the_provider(make_study, visit, clock):
    study = make_study(agents=1)
    person = visit(study)
    assert "run by: loopback (the researchers' own server)" in unescape(person.page)
    person.agree()
    given = Consent.objects.get()
    assert (given.sha256, given.given_at) == (sha256(given.version.text.encode()).hexdigest(), clock.now)
    assert study.frozen_design

    consent.publish(study, "A later form.")
    copy = person.client.get(f"{person.path}consent/").text
    assert "We ask you to play a game." in copy and given.sha256 in copy
    with pytest.raises(InputError, match="cannot be changed"):
        given.version.save()


@pytest.mark.parametrize(
    ("host", "shown"),
    [("10.0.0.5", "the researchers' own server"), ("[::1]", "the researchers' own server"), ("x.example", "x.example")],
)
def test_a_private_address_is_put_in_words_but_a_published_form_stands(make_study, endpoint, host, shown):
    study = make_study(agents=1)
    type(endpoint).objects.update(url=f"http://{host}/v1")
    form = consent.current_form(study)
    assert form.text.endswith(f"run by: loopback ({shown}).")
    text = form.text.replace(shown, host.strip("[]"))
    study.consent_versions.filter(id=form.id).update(text=text, sha256=sha256(text.encode()).hexdigest())
    assert (consent.current_form(study).id, consent.current_form(study).text) == (form.id, text)


def test_a_form_that_changed_while_it_was_read_is_shown_again(make_study, visit):
    study = make_study()
    person, old = visit(study), study.consent_versions.get()
    consent.publish(study, "Another form.")
    assert "The form has changed" in person.send("agree", form=old.sha256).text
    assert not Consent.objects.exists()


def test_a_new_provider_needs_new_consent_but_no_new_screening(make_study, visit):
    study = make_study({"screening": "automatic"}, agents=1)
    person = visit(study).agree().screen()
    study.protocol.endpoints.add(Endpoint.objects.create(name="Elsewhere", url="https://models.example/v1"))
    assert person.step == "consent" and "Elsewhere (models.example)" in person.page
    assert person.agree().step == "instructions"
    assert [given.version.number for given in person.row.consents.all()] == [1, 2]


@pytest.mark.slow
def test_no_step_can_be_skipped_and_nothing_is_stored_before_consent(make_study, visit):
    study = make_study({"screening": "automatic"})
    building.build(study, {"template": "demographics"})
    person = visit(study)
    for step in set(Participant.Step.values) - {"consent"}:
        for action in ("", "save", "ready", "finish"):
            person.client.post(person.path, {"step": step, "action": action, "sentence": "x", "q-age": "30"})
    assert person.step == "consent" and not hasattr(person.row, "screening")
    assert [person.client.get(person.path + end).status_code for end in ("state/", "data/", "calendar/")] == [404] * 3

    assert person.agree().screen().step == "before"
    person.send()
    person.send("ready")
    assert person.step == "instructions"
    assert "Please write something" in person.send("practise", text=" ").text
    assert "<dd>1.00</dd>" in person.send("practise", text=wording.DEFAULTS["practice.description_partner"]).text
    person.send("ready")
    assert person.step == "lobby"


def test_an_open_link_resumes_in_its_browser_and_a_new_id_is_a_new_person(make_study, visit):
    study = make_study()
    person = visit(study)
    assert person.client.get(f"/join/{study.slug}/").url == person.path
    assert person.client.get(f"/join/{study.slug}/?survey_code=77").url != person.path


def test_an_erased_id_cannot_start_again_in_the_same_browser(make_study, visit):
    study = make_study()
    person = visit(study, "?PROLIFIC_PID=abc").agree()
    person.client.post(f"{person.path}leave/", {"action": "erase"})
    assert not study.recruitment_ids.exists()
    assert person.client.get(f"/join/{study.slug}/?PROLIFIC_PID=abc").url == person.path


@pytest.mark.parametrize(
    ("rules", "query", "reason"),
    [
        ({"is_open": False}, "", "not taking new"),
        ({"admits": "prolific"}, "", "personal link"),
        ({"admits": "invitation"}, "?PROLIFIC_PID=abc", "personal link"),
        ({}, "?PROLIFIC_PID={{%PROLIFIC_PID%}}", "personal link"),
        ({}, "?PROLIFIC_PID=a,9.99", "personal link"),
        ({}, "?survey_code=%00", "personal link"),
    ],
)
def test_a_refused_link_is_explained(make_study, client, rules, query, reason):
    study = make_study(rules)
    reply = client.get(f"/join/{study.slug}/{query}")
    assert reply.status_code == 403 and reason in reply.text
    assert not study.participants.exists()


def test_nobody_joins_or_consents_without_approval(make_study, visit, client):
    study = make_study()
    person = visit(study)
    Protocol.objects.all().delete()
    assert client.get(f"/join/{study.slug}/").status_code == 403
    assert "not taking new" in person.send("agree", form=study.consent_versions.get().sha256).text
    assert not Consent.objects.exists()


def test_a_flood_of_arrivals_is_refused(make_study, visit, client, monkeypatch):
    monkeypatch.setattr(recruitment, "MAX_ARRIVALS_PER_MINUTE", 1)
    study = make_study()
    visit(study)
    assert "try again in a minute" in client.get(f"/join/{study.slug}/").text


def test_each_invited_person_gets_one_link(make_study):
    study = make_study({"admits": "invitation"})
    assert recruitment.invite(None, study, ["a@lab.example", " A@lab.example", "", "b@lab.example"]) == 2
    assert recruitment.invite(None, study, ["b@lab.example"]) == 0
    assert Visitor(study.participants.first().path).step == "consent"


def test_sonas_credit_link_is_on_the_last_page_only_and_only_for_those_who_earned_it(make_study, visit, wait):
    study = make_study({"sona_credit_url": SONA})
    decliner, person = visit(study, "?survey_code=1"), visit(study, "?survey_code=4711")
    assert "credit_token" not in decliner.send("decline").text + person.page + person.agree().page
    assert "credit_token" not in person.get_ready().page
    wait([person], 16 * 60)
    assert "credit_token=t0&amp;survey_code=4711" in person.page


def test_every_outcome_has_its_own_code(make_study, visit):
    study = make_study({"code_declined": "NOTHANKS"})
    assert len({completion_code(study, outcome) for outcome in Participant.Outcome}) == len(Participant.Outcome)
    page = visit(study, "?PROLIFIC_PID=abc").send("decline").text
    assert "You chose not to take part" in page and "complete?cc=NOTHANKS" in page


@pytest.mark.slow
def test_booking(make_study, visit, clock, wait):
    study = make_study({"booking": True, "over_recruitment": 0})
    study.slots.create(starts_at=clock.now - timedelta(hours=1))
    slot = study.slots.create(starts_at=(clock.now + timedelta(days=2)).replace(microsecond=0))
    *booked, third = [visit(study).agree() for _ in range(3)]
    assert third.page.count('name="slot"') == 1
    for person in booked:
        assert "Your place is booked" in person.send("book", slot=slot.id).text
    assert "no longer free" in third.send("book", slot=slot.id).text

    [event] = Calendar.from_ical(booked[0].client.get(f"{booked[0].path}calendar/").content).events
    assert event.start == slot.starts_at and event["url"].endswith(booked[0].path)

    clock.skip(2 * 86_400 - 600)
    session = lobby.open_next(None, study)
    wait([person.get_ready() for person in booked])
    assert not session.seats.exists()
    wait(booked, 600)
    assert session.seats.count() == 2


def test_a_missed_slot_can_be_exchanged(make_study, visit, clock):
    study = make_study({"booking": True})
    first, second = (study.slots.create(starts_at=clock.now + timedelta(days=days)) for days in (1, 3))
    person = visit(study).agree()
    person.send("book", slot=first.id)
    clock.skip(2 * 86_400)
    assert "Your place is booked" not in person.page
    person.send("book", slot=second.id)
    assert person.row.slot == second


@pytest.mark.slow
def test_finishing_twice_is_one_completion(make_study, seated, play_round, clock):
    session, (person, _) = seated(study := make_study(rounds=2, base_fee="4.10", point_value="0.07"))
    play_round(session)
    play_round(session)
    assert "<strong>a language model played 0<" in person.page
    assert completion_code(study, "finished") in person.send("finish").text
    completed_at = person.row.completed_at
    clock.skip(5)
    person.client.post(person.path, {"step": "debrief", "action": "finish"}, follow=True)
    pay = owed(person.row)
    assert (pay.outcome, str(pay.base_fee), str(pay.bonus), str(pay.total)) == ("finished", "4.10", "0.28", "4.38")
    assert person.row.completed_at == completed_at
    assert person.client.get(f"{person.path}data/").json()["turns"][0]["text"] == "A fox that sits."


@pytest.mark.slow
@pytest.mark.parametrize(("prorates", "fee"), [(True, "1.67"), (False, "5.00")])
def test_a_dropout_is_debriefed_and_paid_for_what_they_did(make_study, seated, play_round, clock, prorates, fee):
    study = make_study({"prorates_base_fee": prorates}, seats=4, drop_after=1)
    building.build(study, {"template": "published"})
    session, (person, *_) = seated(study)
    play_round(session)
    play_round(session, lambda turn: None if turn.seat.participant == person.row else "A fox.")
    clock.wait(91)
    assert person.step == "debrief"
    assert completion_code(study, "dropped") in person.send("finish").text
    assert (owed(person.row).base_fee, owed(person.row).bonus) == (Decimal(fee), Decimal("0.05"))


@pytest.mark.slow
def test_a_removed_player_and_an_aborted_session_are_explained(make_study, seated):
    session, (removed, other, _) = seated(make_study(seats=3))
    controls.remove_player(None, removed.row.seat)
    controls.abort(None, session, "Fire alarm.")
    assert "The researcher ended your game" in removed.send("finish").text
    assert "ended early" in other.page and owed(other.row).base_fee == 5


@pytest.mark.slow
@pytest.mark.parametrize("action", ["stop", "erase"])
def test_whoever_withdraws_in_the_game_is_still_debriefed_and_paid(make_study, seated, play_round, action):
    session, (person, *_) = seated(make_study(seats=4))
    play_round(session)
    person.client.post(f"{person.path}leave/", {"action": action})
    assert person.step == "debrief"
    assert "You have withdrawn" in person.send("finish").text
    assert owed(person.row).total == Decimal("1.77")
    assert person.row.seat.turns.get(round=1).text == ("" if action == "erase" else "A fox that sits.")


def test_leaving_the_lobby_gives_up_the_seat(make_study, ready, wait):
    study = make_study()
    session, people = lobby.open_next(None, study), ready(study, 2)
    people[0].client.post(f"{people[0].path}leave/", {"action": "stop"})
    wait(people)
    assert not session.seats.exists() and people[0].row.outcome == "withdrawn"


@pytest.mark.slow
def test_the_opinion_game_walks_the_same_path(make_study, seated, play_round, run_agents):
    study = make_study(game="opinion", seats=3, agents=1, committed=1, rounds=1)
    building.build(study, {"template": "opinion", "rates_rounds": True})
    session, (person, _) = seated(study)
    for _ in range(2):
        run_agents()
        play_round(session, "Because it is fair.", stance=1)
    assert "hold one stance" in person.send(**{"q-influence": 2, "q-guessed_ai_share": 30}).text
    assert "5.00 USD" in person.send("finish").text


def test_the_chat_goes_both_ways_and_has_limits(make_study, visit):
    study = make_study()
    person = visit(study)
    person.poll(message="<b>Hello</b>")
    assert list(support.unanswered(study)) == [person.row]
    support.reply(None, person.row, "Hi")
    assert person.poll()["messages"] == [[False, "<b>Hello</b>"], [True, "Hi"]]
    assert not support.unanswered(study).exists() and visit(study).poll()["messages"] == []
    assert all("error" in person.poll(message=text) for text in ("", "a\0", "a" * 2001))
    assert ["error" in person.poll(message="Again") for _ in range(20)] == [False] * 19 + [True]


@pytest.mark.parametrize("is_announced", [True, False])
def test_flags_are_kept_only_where_the_consent_says_so(make_study, seated, is_announced):
    _, (person, _) = seated(make_study(flags=is_announced))
    for kind in ("paste", "focus", "other"):
        person.client.post(f"{person.path}flag/", {"kind": kind})
    assert list(person.row.flags.values_list("kind", "round")) == [("paste", 1), ("focus", 1)] * is_announced
    assert ("flags.js" in person.page) == is_announced == ("when you paste" in person.row.consents.get().version.text)
    assert person.step == "game"


def test_a_studys_wording_is_shown_as_text(make_study, visit):
    study = make_study()
    text = "**{rounds}** <script>x</script> ![i](https://other.example/i.png) [a](javascript:x)"
    with pytest.raises(InputError, match=r"Unknown placeholder \{agents\}"):
        wording.reword(study, {"lobby.body": "There are {agents} agents."})
    wording.reword(study, {"instructions.description": text, "instructions.title": "<i>Rules"})
    page = visit(study).agree().page
    assert "<strong>3</strong> &lt;script&gt;" in page and "&lt;i&gt;Rules" in page
    assert 'src="https' not in page and 'href="javascript' not in page


def test_every_visitor_of_the_demo_plays_at_once(endpoint, visit, client):
    demo = ensure_demo()
    assert ensure_demo() == demo and "/join/demo/" in client.get("/").text
    people = [visit(demo).agree().get_ready() for _ in range(2)]
    assert [person.step for person in people] == ["game", "game"] and demo.sessions.count() == 2
    people[0].client.post(f"{people[0].path}leave/", {"action": "stop"})
    people[0].send("finish")
    assert people[0].client.get("/join/demo/").url != people[0].path
    Recruitment.objects.update(is_open=False)
    assert "/join/demo/" not in client.get("/").text


def test_the_studys_name_which_may_give_its_question_away_is_never_shown(make_study, visit, clock):
    study = make_study({"booking": True})
    person = visit(study).agree()
    person.send("book", slot=study.slots.create(starts_at=clock.now + timedelta(days=1)).id)
    seen = [person.client.get(person.path + end).text for end in ("", "consent/", "calendar/")]
    assert "Online group study" in seen[2] and study.name not in str([*seen, wording.words(study)])


def test_a_mangled_link_and_a_number_out_of_range_are_explained(make_study, visit):
    study = make_study()
    building.build(study, {"template": "demographics"})
    wording.reword(study, {"page.too_high": "100% at most:"})
    person = visit(study).agree()
    assert "100% at most: 120." in person.send(**{"q-age": 130}).text
    assert "copied the whole link" in person.client.get(person.path[:-3] + "/").text
