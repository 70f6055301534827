"""A methods paragraph from the design and the options of a result. It tells only of what was played and computed."""

from collections.abc import Iterator

from analysis.installed import by_game
from analysis.part_paths import split
from analysis.questions import HOW_MEASURED
from analysis.report import codes
from analysis.report.chapters import chapters
from analysis.report.opening import layout, sessions_each
from analysis.report.parts import Findings, Row, count, some
from analysis.report.planned import confidence, is_against_zero, is_of_zero, why_untested
from analysis.results import fixed_groups, games_of, order_of

SETTINGS = {"network": "network", "identity": "partners' identity", "pacing": "pacing"}
OF_AGENTS = {"temperature": "temperature", "max_tokens": "most tokens in a reply", "retries": "retries"}


def methods(found: Findings) -> str:
    provenance = found.result["provenance"]
    written = [session["texts"] for session in found.sessions if session["texts"]["used"]]
    texts = {key: sum(counts[key] for counts in written) for key in ("used", "missing")}
    version = provenance["packages"].get("commonground", "")
    said = f": {count(texts['used'], 'text')}, with {texts['missing']:,} missing and left out of every mean"
    erased = sum(session["turns"]["erased"] for session in found.sessions)
    libraries = [f"{name} {provenance['packages'][name]}" for name in ("numpy", "scipy", "statsmodels")]
    sentences = [
        *_design(found),
        *_players(found),
        *found.result.get("preparation", ()),
        *_exclusions(found),
        f"We analysed {count(len(found.sessions), 'session')} in {count(len(found.result['conditions']), 'condition')} "
        f"with {f'Commonground {version}'.strip()}{said if texts['used'] else ''}.",
        f"The text of {count(erased, 'turn')} had been erased." if erased else "",
        *(line for own in chapters(found.result) for line in own.game.methods(own.found)),
        *_parts(found),
        HOW_MEASURED if any(one.get("answer_outcomes") for one in found.sessions) else "",
        *codes.methods(found),
        *_planned(found),
        *_exploratory(found),
        *_safeguards(found),
        f"Statistics came from {', '.join(libraries)}, and random steps used the seed {found.options.seed}.",
    ]
    return " ".join(dict.fromkeys(filter(None, sentences)))


def embedded(found: Findings) -> str:
    """The sentence for a game that compares texts."""
    revision = found.result["provenance"]["models"]["embedding_revision"]
    known = "" if revision == "unknown" else f" (revision {revision[:7]})"
    return f"Texts were embedded with {found.options.embedding_model}{known} and compared by their cosine."


def prompts(found: Findings) -> list[Row]:
    """Each prompt of the design, with its conditions where they differ in it. Empty if no model played."""
    if not any(one["agent_models"] or one["replies"] for one in found.sessions):
        return []
    versions = {key: found.design["settings"].get(key, []) for key in found.design["prompts"]}
    return [
        {"title": found.label(key) + (f" ({some(one['conditions'])})" if len(own) > 1 else ""), "text": one["value"]}
        for key, own in versions.items()
        for one in own
        if one["value"]
    ]


def _span(values: list[int]) -> str:
    return " to ".join(f"{end:,}" for end in sorted({min(values), max(values)}))


def _settings(found: Findings, titles: dict[str, str]) -> str:
    settings = found.design["settings"]
    given = {
        title: dict.fromkeys(str(one["value"]) for name in settings if split(name)[1] == key for one in settings[name])
        for key, title in titles.items()
    }
    return "; ".join(f"{title}: {' or '.join(own)}" for title, own in given.items() if own)


def _parts(found: Findings) -> Iterator[str]:
    if any(fixed_groups(own) for one in found.sessions for own in games_of(one).values()):
        yield (
            "Each fixed group was measured by itself. A session's value is the mean over its groups, and is undefined "
            "if one of them has none."
        )
    if any(order_of(one) for one in found.sessions):
        yield "The order of the parts was a factor of the exploratory tests, and all other tests pooled the orders."
    if any("part_contrasts" in one for one in found.sessions):
        yield "A contrast between parts was taken within each session."


def _design(found: Findings) -> Iterator[str]:
    yield f"The study had {layout(found)}, with {sessions_each(found)} analysed per condition."
    if frozen := found.design["frozen_hash"]:
        yield f"The design was frozen (SHA-256 {frozen})."
    for game, own in by_game(found.sessions):
        seats = _span([one["seats"]["total"] for one in own])
        rounds = _span([sum(number > 0 for number in one["rounds"]) for one in own])
        yield f"A session of the {game.name} game had {seats} seats and ran for {rounds} round{'s' * (rounds != '1')}."
    if settings := _settings(found, SETTINGS):
        yield f"The conditions' settings ({settings}) are given in full in the study file."
    played = [own for one in found.sessions for own in games_of(one).values()]
    if starts := sorted({phase["round"] for one in played for phase in one["phase_starts"][1:]}):
        yield f"Seats or settings changed within sessions, from round {some([str(start) for start in starts])}."


def _players(found: Findings) -> Iterator[str]:
    seats = {kind: sum(one["seats"][kind] for one in found.sessions) for kind in ("human", "agent", "scripted")}
    held = {"people": seats["human"] - seats["scripted"], "agents": seats["agent"], "scripts": seats["scripted"]}
    if any(held.values()):
        yield "In all, " + " and ".join(f"{who} held {count(n, 'seat')}" for who, n in held.items() if n) + "."
    if models := sorted({model for one in found.sessions for model in one["agent_models"]}):
        settings = _settings(found, OF_AGENTS)
        yield f"Agents were played by {', '.join(models)}{f' ({settings})' if settings else ''}."
    elif seats["agent"]:
        yield "No model is on record for the agents."
    if prompts(found):
        yield "The prompts are given in full below."


def _exclusions(found: Findings) -> Iterator[str]:
    if found.plan and (rules := found.plan.exclude.sentences()):
        yield f"The plan set these rules. {' '.join(rules)}"
    if entries := found.result["findings"]["left_out"]:
        players = sum("player" in each for each in entries)
        yield f"We excluded {count(len(entries) - players, 'session')} and {count(players, 'single player')}."


def _planned(found: Findings) -> Iterator[str]:
    if not found.planned:
        yield f"{why_untested(found)}, so all results are exploratory."
        return
    if is_against_zero(found):
        yield (
            "With the session as the unit, each planned change was tested against zero by a two-sided one-sample t "
            f"test: {'; '.join(test['title'] for test in found.planned)}."
        )
    else:
        yield from _contrasts(found)
    yield (
        f"Holm's correction covered the family of {count(len(found.planned), 'planned test')} at a level of "
        f"{found.design['alpha']:g}; the {confidence(found)} intervals are not corrected. All else is exploratory."
    )


def _contrasts(found: Findings) -> Iterator[str]:
    contrasts, outcomes = (list(dict.fromkeys(test[key] for test in found.planned)) for key in ("name", "title"))
    contrasts = list(map(found.test_name, contrasts))
    yield (
        f"The plan had {count(len(contrasts), 'contrast')} on {' and on '.join(outcomes)}: {some(contrasts, 12)}. "
        "With the session as the unit, a contrast is a weighted sum of condition means."
    )
    if any(map(is_of_zero, found.planned)):
        yield "The test between the parts sets the unweighted mean of the conditions' means against zero."
    if not all(test["blocked"] for test in found.planned):
        yield "It was judged by a two-sided t test with Welch-Satterthwaite degrees of freedom."
    if any(test["blocked"] for test in found.planned):
        yield (
            "Where the conditions' runs shared their starting draws, the test was a two-sided one-sample t test of "
            "each complete run's weighted sum."
        )


def _exploratory(found: Findings) -> Iterator[str]:
    made = [test for test in found.result["findings"]["exploratory"] if test["p"] is not None]
    if any("f" in test for test in made):
        yield "Exploratory F tests used the ANOVA-type statistic of Brunner, Dette and Munk (1997)."
    if made:
        yield "Exploratory tests took one value from each session, with Holm's correction within each measure."
    if any(test["p_welch"] is not None for test in found.result["comparisons"]["tests"] or []):
        if not found.design["crossed"]:
            yield (
                "Pairs of conditions were explored by Welch's t test and a permutation test (exact up to "
                f"{found.options.permutations:,} splits, else that many draws), with Holm's correction and 95% t "
                "intervals."
            )
    elif not found.planned:
        yield "The session is the unit of inference, and these sessions allowed no test between pairs of conditions."


def _safeguards(found: Findings) -> Iterator[str]:
    tests = [*found.planned, *found.result["findings"]["exploratory"]]
    if any(test["p"] is not None for test in tests):
        yield (
            "An unbalanced test, such as that of one condition against the rest, was also made with the pooled "
            "variance, and got the larger of the two p values."
        )
    if any(str(test.get("method")).startswith("clustered") for test in tests):
        yield "Where only some conditions shared their runs, a test also had to pass with errors clustered by run."
    if any(test.get("method") == "permutation" for test in tests):
        yield "Where a measure did not vary between the sessions of any condition, an exact permutation test was used."
