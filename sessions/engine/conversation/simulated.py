"""Conversations that no person attends. Their clock jumps to the next event, and stands still during each call."""

from math import inf

from django.utils import timezone

from sessions.engine import pacing
from sessions.engine.conversation import closing, messages, recorded_talk, speakers
from sessions.models import Session
from studies.schema import MAX_SEATS

MOST_AT_ONCE = MAX_SEATS // 2  # The other groups of a large session wait, so that no transaction is long.


def move_on(session: Session) -> bool:
    """Run each conversation up to its next ask, or to its end. True if one ended.

    Nothing moves until all the session's open turns are answered, and then the groups go in order. So neither the
    speed nor the order of the replies decides anything, not even the numbers of the messages.
    """
    if pacing.awaits_answers(session):
        return False
    with messages.locked(session.id) as session:
        if session.status != Session.Status.RUNNING or pacing.awaits_answers(session):
            return False
        unsettled = pacing.unsettled_turns(session, timezone.now())
        if pacing.ready_turns(session, unsettled) or pacing.can_open(session, unsettled):
            return True
        talks = speakers.conversations(session, MOST_AT_ONCE if session.is_large else None)
        has_ended = [_run(talk) for talk in talks]
    return any(has_ended)


def _run(talk: speakers.Conversation) -> bool:
    now = talk.latest()
    cues = recorded_talk.cues(talk.session, talk.first) if talk.session.source_id else []
    while (ask := talk.next_event(now)) or (cues and not talk.has_ended):
        due = min(ask.seconds or 0, talk.length) if ask else inf
        if cues and cues[0][0] <= due:
            at, play = cues.pop(0)
            play()
            now = max(now, at)
            talk.look_again()
        elif not ask or (now := due) >= talk.length:
            break
        elif talk.carry_out(ask, now):
            return False
    closing.close(talk.session, talk.first.round, talk.first.group, talk.length)
    return True
