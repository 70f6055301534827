"""Break a site at random while people play, talk, are paid and erased, then check that nothing was lost or done twice.

A fault kills or freezes a process, ends a transaction, duplicates tasks, steps the site's clock, or cuts the network
to a second host. That is a network namespace, which needs Linux and root: --no-cuts and --no-server leave it out.
The machine's own clock is never touched. The seed fixes the draws, but not how the processes interleave.
"""

import time
from collections import Counter
from contextlib import closing
from random import Random
from typing import Any

from benchmarks.breaking.breaker import Breaker
from benchmarks.breaking.checks import violations
from benchmarks.breaking.rig import Rig, running_rig
from benchmarks.breaking.workload import Workload
from calls.models import ModelCall
from payments.models import PaymentBatch
from sessions.models import Seat, Session, Turn

EVERY_SECONDS, SHORTEST_GAP = 0.6, 0.3
LATELY_SECONDS = 3


def _break_all(workload: Workload, breaker: Breaker, faults: int, random: Random) -> tuple[Counter[str], float]:
    """Each kind once, and then by their shares. Returns their counts, and the longest wait for the site to play on."""
    done, longest_wait, due = Counter[str](), 0.0, time.monotonic()

    def break_something() -> bool:
        """Only while people's answers are being taken, so that each fault hits work in progress."""
        if time.monotonic() - workload.seen.last_answer_at > LATELY_SECONDS:
            return False
        kinds = [kind for kind in breaker.kinds if kind not in done] or list(breaker.kinds)
        [kind] = random.choices(kinds, [breaker.kinds[each][0] for each in kinds])
        if is_made := breaker.kinds[kind][1]():
            done[kind] += 1
            print(f"Fault {done.total()} of {faults}: {kind}", time.strftime("at %X"), flush=True)
        return is_made

    for _ in range(faults):
        due += EVERY_SECONDS
        time.sleep(max(due - time.monotonic(), SHORTEST_GAP) * random.uniform(0.5, 1.5))
        began = time.monotonic()
        workload.wait_until(break_something, "play to go on")
        longest_wait = max(longest_wait, time.monotonic() - began)
    return done, longest_wait


def withstand(rig: Rig, faults: int, seed: int) -> dict[str, Any]:
    random = Random(seed)
    with closing(Workload(rig, seed)) as workload:
        seen = workload.seen
        workload.wait_until(lambda: bool(seen.acknowledged), "the first answer")
        began = time.monotonic()
        with closing(Breaker(rig, workload.endpoint.id, random)) as breaker:
            done, longest_wait = _break_all(workload, breaker, faults, random)
            seconds, answers_meanwhile = time.monotonic() - began, len(seen.acknowledged)
            workload.wait_until(breaker.has_noticed_step, "the site to notice the last step of its clock")
        workload.finish()
    played = Session.objects.exclude(started_at=None)
    erased = Seat.objects.filter(participant__token__in=seen.erased)
    return {
        "faults": done.total(),
        "by_kind": dict(done.most_common()),
        "seconds_of_faults": round(seconds),
        "longest_wait_seconds": round(longest_wait, 1),
        "people": len(workload.people),
        "sessions": played.count(),
        "live_sessions": played.filter(purpose=Session.Purpose.LIVE).count(),
        "turns": Turn.objects.own().count(),
        "messages": Turn.objects.messages().count(),
        "acknowledged_messages": len(seen.receipts),
        "lists_read": len(seen.readings),
        "acknowledged_answers": len(seen.acknowledged),
        "acknowledged_during_faults": answers_meanwhile,
        "extra_answers": dict(seen.mischief),
        "batches": PaymentBatch.objects.count(),
        "erasures": {"in_play": erased.exclude(left_at=None).count(), "after": erased.filter(left_at=None).count()},
        "model_requests": rig.model.count,
        "recorded_calls": ModelCall.objects.filter(used_for="turn").count(),
        "violations": violations(seen)
        | {"lengthened_waits": breaker.lengthened, "hanging_connections": breaker.hanging},
    }


def run(faults: int = 1000, seed: int = 1, server: bool = True, cuts: bool = True) -> dict[str, Any]:
    with running_rig(server=server, cuts=cuts) as rig:
        try:
            return withstand(rig, faults, seed)
        except BaseException:
            print(*rig.site.log.read_text().splitlines()[-100:], sep="\n")
            raise
