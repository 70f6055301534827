import csv
import io
import json
from concurrent.futures import wait

import pytest
from django.core.exceptions import PermissionDenied

from analysis.models import Result
from analysis.site import replays as results
from analysis.site import runs, worker
from calls.caller import Caller
from calls.models import ModelCall
from commonground.running import restoring
from governance import deleting, erasure, exclusions
from governance.ethics import ethics_report
from governance.log.sentences import sentences
from governance.package.replay_tables import table_csv
from governance.personal_copy import personal_copy
from governance.purge import purge
from language.errors import InputError
from sessions.models import Replay, Session, Turn
from sessions.replay.replays import Plan, Variant, estimate_replay
from sessions.sweeps import sweeps
from studies.endpoints import delete_endpoint, save_endpoint
from studies.models import Endpoint, Study
from studies.participants.consent import Agreement


def rows_of(replay, name):
    with table_csv(None, replay, name) as file:
        file.seek(0)
        return list(csv.DictReader(io.StringIO(file.read().decode())))


@pytest.mark.slow
def test_a_prediction_is_on_its_sources_record_and_in_none_of_its_data(team, played, loopback):
    variants = [Variant(), Variant("terse", settings={"system_prompt": "Be terse."})]
    assert estimate_replay(team.owner, Plan([played.session], "predict", variants=variants)).calls == 8
    assert loopback.count == 0
    replay = played.start(variants=variants)
    with pytest.raises(InputError, match="is this same replay"):
        played.start(variants=variants)
    assert not runs.due().filter(study=replay.study)
    played.finish()

    assert replay.sweep.status == "finished" and runs.due().filter(study=replay.study)
    prompts = rows_of(replay, "prompts")
    assert len(prompts) == 8 and all(played.words in row["prompt"] for row in prompts)
    assert sum("Be terse." in row["system"] for row in prompts) == 4
    assert team.study.sessions.count() == 1 and not Study.objects.filter(id=replay.study_id)
    assert [(row["model"], row["use"]) for row in ethics_report(team.study)["providers"]] == [
        ("test-model", "replaying sessions")
    ]
    [said] = sentences(team.study.audit_entries.filter(action="replay started"))
    assert said.startswith("experimenter started the replay “Prediction 1” of ours-001, which sends its texts to test-")
    [told] = personal_copy(None, played.session.seats.first().participant)["replays"]
    assert (told["mode"], told["calls_in_their_place"]) == ("predict", 4)
    with pytest.raises(InputError, match="the replays of “Our study”"):
        delete_endpoint(None, Endpoint.objects.get())


def test_a_plan_that_cannot_be_played_is_refused_with_its_cause(team, played):
    refused = {
        "has no round 9": {"from_round": 9},
        "no seat named 'P7'": {"seats": ["P7"]},
        "no answer to predict": {"seats": "agent"},
        "a name of its own": {"variants": [Variant("a"), Variant("a")]},
        "changes only the prompts": {"variants": [Variant(settings={"fallback_endpoint": "other"})]},
        "one study": {"sessions": [played.session, Session.objects.create(**unplayed(team))]},
    }
    for cause, choices in refused.items():
        with pytest.raises(InputError, match=cause):
            played.start(**choices)
    with pytest.raises(PermissionDenied):
        estimate_replay(team.analyst, Plan([played.session], "predict"))
    assert not Replay.objects.exists()


def unplayed(team):
    return {"study": team.study, "condition": team.condition, "name": "x", "design": {"game": "naming"}}


def test_texts_go_only_where_the_protocol_and_the_consent_allow(team, played, loopback, approve):
    save_endpoint(None, Endpoint(name="later", url=loopback.url, model="m"))
    with pytest.raises(InputError, match="protocol does not allow the endpoint 'later'"):
        played.start(variants=[Variant(endpoint="later")])
    protocol = approve(team.study)
    with pytest.raises(InputError, match=r"consent form .* does not name later \(127.0.0.1\)"):
        played.start(variants=[Variant(endpoint="later")])

    replay, checks = played.start("rerun", seats=["P1"], from_round=1), loopback.count
    protocol.endpoints.clear()
    played.finish()
    assert loopback.count == checks and "protocol does not allow" in replay.sweep.reason
    approve(team.study)
    sweeps.resume(team.owner, replay.sweep, sweeps.Budget())
    played.finish()
    assert replay.sweep.status == "finished" and loopback.count == checks + 2


def test_a_router_is_pinned_to_the_providers_that_every_form_names():
    router, host = Endpoint(name="r", url="https://openrouter.ai/api/v1"), "r (openrouter.ai)"
    one, other = "a (through OpenRouter)", "b (through OpenRouter)"
    agreed = Agreement([{host, one, other}, {host, one}])
    assert (fields := agreed.pinned(router, {})) == {"provider": {"only": ["a"]}}
    assert agreed.lacks(router, fields) is None
    assert agreed.lacks(router, {"provider": {"only": ["a", "b"]}}) == other
    assert agreed.lacks(router, {}) == "every provider that OpenRouter may choose"


@pytest.mark.slow
def test_an_erasure_takes_the_replay_of_its_session_and_the_calls_in_flight(team, played, endpoint):
    other = played.another("second")
    replay = played.start(sessions=[played.session, other], budget=sweeps.Budget(max_calls=1))
    played.finish()
    sweeps.resume(None, replay.sweep, sweeps.Budget())
    (caller := Caller(endpoint.id)).step()
    assert any(attempt.job.session.source == played.session for attempt in caller.under_way.values())
    wait([attempt.future for attempt in caller.under_way.values()])

    person = played.session.seats.first().participant
    restoring.APPLY["erasure"](
        {"participant": person.pseudonym, "at": "2027-01-01T00:00+00:00", "source": "participant", "keep_id": False}
    )
    caller.step()
    assert ModelCall.objects.filter(turn__session__source=played.session).count() == 1
    while caller.under_way:
        wait([attempt.future for attempt in caller.under_way.values()])
        caller.step()
    purge()
    played.finish()
    replay.refresh_from_db()
    assert replay.erased == [played.session.name] and replay.sweep.status == "finished"
    assert not Turn.objects.filter(text__contains=f"{played.words} first P1")
    assert {call.turn.session.source for call in ModelCall.objects.exclude(turn=None)} == {other}


def test_deleting_the_study_stops_and_deletes_its_replays(team, played):
    replay = played.start()
    deleting.remove_study(None, team.study)
    assert replay.sweep.status == "cancelled"
    deleting.finish()
    assert not Replay.objects.exists() and not Session.objects.exclude(source=None)


@pytest.mark.slow
@pytest.mark.parametrize("mode", ["predict", "rerun"])
def test_the_report_follows_an_exclusion_and_an_erasure(team, played, mode):
    other, third = played.another("second"), played.another("third")
    replay = played.start(mode, [played.session, other, third], seats=["P1"])
    played.finish()
    exclusions.exclude(None, third, "A test.")
    worker.run(replay.study_id)
    assert set(json.loads(results.result_json(team.analyst, replay))["sessions"]) == {played.session.name, other.name}

    erasure.withdraw(played.session.seats.last().participant)
    assert not Result.objects.filter(study=replay.study)
    worker.run(replay.study_id)
    assert list(json.loads(results.result_json(team.analyst, replay))["sessions"]) == [other.name]
    assert "An erasure deleted the replay of these sessions: ours-001" in results.report_html(team.analyst, replay)
