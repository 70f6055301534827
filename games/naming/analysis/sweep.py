"""What crosses sessions: collective against individual bias, and the tipping curve."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from fractions import Fraction
from math import comb

import numpy as np
from scipy import stats
from statsmodels.stats.proportion import proportion_confint

from analysis.inference.cells import count_runs
from analysis.inference.factors import Factors, series_labels
from analysis.summaries.conditions import by_condition
from analysis.summaries.session import in_order
from analysis.summaries.undefined import Undefined
from games.naming.analysis.results import Bias, CommittedShare, NamingSession, Share, Sweep, TippingCurve, TippingPoint
from games.naming.names import key

MOST_COUNTED = 200  # Counting the ways in whole numbers takes too long for more sessions.


def share(count: int, n: int, absent: str, independent: float = 1) -> Share[Undefined]:
    """A share with its 95% Wilson interval, which rests on the `independent` part of the n observations."""
    if not n:
        return {"count": count, "n": n, "share": (why := Undefined(absent)), "low": why, "high": why}
    low, high = proportion_confint(count * independent, n * independent, method="wilson")
    return {"count": count, "n": n, "share": count / n, "low": low, "high": high}


def _independent(sessions: Sequence[NamingSession]) -> float:
    """Sessions of one run share their draws, so that together they count as one."""
    return count_runs(sessions) / len(sessions) if sessions else 1


def equal_chances(most: int, sessions: int, names: int) -> float:
    """The exact chance that some name wins `most` sessions or more, if all names are equally likely.

    With two names this is the two-sided binomial test.
    """
    if sessions > MOST_COUNTED:
        return _by_poisson_counts(most, sessions, names)
    ways = [1] + [0] * sessions  # to deal that many sessions to the names so far, each getting fewer than `most`
    for _ in range(names):
        ways = [sum(comb(n, own) * ways[n - own] for own in range(min(n + 1, most))) for n in range(sessions + 1)]
    return float(1 - Fraction(ways[sessions], names**sessions))


def _by_poisson_counts(most: int, sessions: int, names: int) -> float:
    """The same chance in floating point: given their sum, the names' wins are independent Poisson counts."""
    wins = np.trim_zeros(stats.poisson.pmf(np.arange(sessions + 1), sessions / names), "b")
    enough = np.where(np.arange(len(wins)) >= most, wins, 0)
    # By the total of the names so far, these are the chances that none of them has won `most`, and that one has.
    none, some = np.ones(1), np.zeros(1)
    for _ in range(names):
        some = (np.convolve(some, wins) + np.convolve(none, enough))[: sessions + 1]
        none = np.convolve(none, wins - enough)[: sessions + 1]
    return float(some[sessions] / (some[sessions] + none[sessions]))


def sweep_summary(sessions: Sequence[NamingSession], factors: Factors) -> dict[str, object]:
    curves = _series([one for one in sessions if one["naming"]["committed"]], factors)
    tipping = [_tipping(name, curves[name]) for name in in_order(curves)]
    notes = [
        f"The tipping curve of {curve['series']} pools {', '.join(point['conditions'])} at one committed share."
        for curve in tipping
        for point in curve["points"]
        if len(point["conditions"]) > 1
    ]
    bias = {name: _bias(own) for name, own in by_condition(sessions).items()}
    sweep: Sweep[Undefined] = {"bias": bias, "tipping": tipping or Undefined("No session has a committed seat.")}
    return {"naming": sweep, "notes": notes}


def _bias(results: Sequence[NamingSession]) -> Bias[Undefined] | Undefined:
    sessions = [one["naming"] for one in results]
    began = [one for one in results if one["naming"]["before_commitment"]]
    ended = [one for one in began if (start := one["naming"]["before_commitment"]) and start["winner"]]
    before = [one["before_commitment"] for one in sessions if one["before_commitment"]]
    if not before:
        return Undefined("Seats are committed from the start, so no turn shows the players' own bias.")
    pools = [one["pool"] for one in sessions if one["pool"] is not None]
    first = [row["name"] for one in before for row in one["first_turns"] for _ in range(row["count"])]
    won = [one["winner"] for one in before if one["winner"]]
    seen = [row["name"] for one in sessions for row in one["blocks"]["names"]]
    spelled = _spellings([*(name for pool in pools for name in pool), *won, *first, *(() if pools else seen)])
    firsts, wins = Counter(map(key, first)), Counter(map(key, won))
    no_winner = "No session had a winner before any seat was committed."
    p: float | Undefined
    if not won:
        p = Undefined(no_winner)
    elif [] in pools:
        p = Undefined("The names were invented, so there are no equal chances to test against.")
    elif len(spelled) < 2:
        p = Undefined("Only one name was used, and the transcript has no pool column to give the others.")
    else:
        runs = count_runs(ended)
        p = equal_chances(max(wins.values()) * runs // len(won), runs, len(spelled))
    return {
        "names": [
            {
                "name": spelled[name],
                "individual": share(firsts[name], len(first), "No first turn holds a name.", _independent(began)),
                "collective": share(wins[name], len(won), no_winner, _independent(ended)),
            }
            for name in sorted(spelled, key=lambda name: (-wins[name], -firsts[name], name))
        ],
        "p": p,
        "pool_is_known": bool(pools),
    }


def _spellings(names: Iterable[str]) -> dict[str, str]:
    """The first spelling of each name, by its key."""
    return {key(name): name for name in reversed(list(names))}


def _series(sessions: Sequence[NamingSession], factors: Factors) -> dict[str, list[NamingSession]]:
    """A curve for each kind of player, and for each level of the design's other factors."""
    groups: dict[str, dict[str, list[NamingSession]]] = defaultdict(lambda: defaultdict(list))
    labels = series_labels(factors, {one["name"]: one["naming"]["committed"] for one in sessions})
    for one in sessions:
        groups[one["naming"]["players"]][labels[one["name"]]].append(one)
    return {
        f"{players} ({rest})" if rest and len(levels) > 1 else players: own
        for players, levels in groups.items()
        for rest, own in levels.items()
    }


def _tipping(series: str, sessions: Sequence[NamingSession]) -> TippingCurve[Undefined]:
    levels: dict[Fraction, list[NamingSession]] = defaultdict(list)
    for one in sessions:
        levels[Fraction(one["naming"]["committed"], one["naming"]["seats"])].append(one)
    points: list[TippingPoint[Undefined]] = []
    for level, own in sorted(levels.items()):
        known = [one for one in own if one["naming"]["flipped"] is not None]
        flips = sum(one["naming"]["flipped"] is True for one in known)
        points.append(
            {
                "committed_share": float(level),
                "committed": own[0]["naming"]["committed"],
                "seats": own[0]["naming"]["seats"],
                "conditions": in_order(one["condition"] for one in own),
                "flipped": share(
                    flips, len(known), "No session at this share can be judged as flipped or not.", _independent(known)
                ),
            }
        )
    judged = [point for point in points if point["flipped"]["n"]]
    mass: CommittedShare | Undefined = Undefined(
        "Not all sessions flipped at the largest committed share." if judged else "No session can be judged."
    )
    for point in reversed(judged):
        if point["flipped"]["count"] < point["flipped"]["n"]:
            break
        mass = {"committed_share": point["committed_share"], "committed": point["committed"], "seats": point["seats"]}
    return {"series": series, "points": points, "critical_mass": mass}
