"""The description game: whose words and ideas the group ended on, and what they say."""

from functools import partial
from typing import Literal

from analysis.figures.dots import dots
from analysis.measures.contribution import conceptual_lexical_ratio
from analysis.report.chance import chance_band, excess_exhibit, inside_chance
from analysis.report.parts import KINDS, Exhibit, ReportSection, Row, count, some
from games.description.analysis.report.clouds import ORIGINS, clouds
from games.description.analysis.report.methods import final_rounds
from games.description.analysis.results import Contribution, DescriptionSession, Found, Score, StableItem, Unit

LEVELS: dict[Unit, str] = {"lexical": "Lexical (words)", "conceptual": "Conceptual (clusters)"}
RATIO = "Conceptual-lexical ratio"
MEASURES = {f"contribution.{level}": f"{level.capitalize()} contribution" for level in LEVELS}
SELECTIONS = {"leaf": "leaf", "eom": "excess of mass"}
CONTENT: dict[Score, str] = {"concreteness": "Concreteness", "idea_density": "Idea density"}
JUDGED: dict[Score, str] = {"analogical": "Analogical", "holistic": "Holistic", "event": "Event"}
PARITY = 0.5


def _stable(found: Found) -> str:
    words, clusters = (sum(len(one["contribution"][kind]) for one in found.sessions) for kind in ("words", "clusters"))
    sessions = found.counted()
    return f"{sessions}, {count(words, 'stable word')}, {count(clusters, 'stable cluster')}"


def _ratio_range(own: Contribution) -> Row:
    spread, lexical = own["range"], own["lexical"]
    if own["clr"] is None or lexical is None or spread is None or spread["low"] is None or spread["high"] is None:
        return {}
    ends = {"low": spread["low"], "high": spread["high"]}
    return {end: conceptual_lexical_ratio(value, lexical) for end, value in ends.items()}


def contribution(found: Found) -> ReportSection:
    scores, windows, settings = [], [], []
    for session in found.sessions:
        place, own = found.place(session), session["contribution"]
        for level, title in LEVELS.items():
            spread = own["range"] if level == "conceptual" else None
            ends = {end: spread[end] if spread else None for end in ("low", "high")}
            band = chance_band(session, f"contribution.{level}")
            scores.append({**place, "measure": title, "value": own[level], **ends, **band})
            windows += [
                {**place, "measure": title, "window": f"Window of {count(int(width), 'round')}", "value": value}
                for width, value in own["windows"][level].items()
            ]
        band = chance_band(session, "contribution.clr")
        scores.append({**place, "measure": RATIO, "value": own["clr"], **_ratio_range(own), **band})
        row = {"Session": found.name(session), "Lexical": own["lexical"], "Conceptual": own["conceptual"]}
        row["Ratio"] = own["clr"]
        for one in own["range"]["settings"] if own["range"] else ():
            row[f"{SELECTIONS[one['selection']]}, {one['min_samples']}"] = one["conceptual"]
        settings.append(row)
    unit = dict.fromkeys(LEVELS.values(), (0.0, 1.0))
    shares = partial(dots, row="row", panel="measure", limits=unit)
    axis = "Agents' contribution (0 is all humans, 1 is all agents)"
    exhibits = [
        Exhibit(
            "contribution",
            "Contribution of the agents to the final wording",
            "Right of the dashed line, agents used the lasting words or ideas early on more than their share of the "
            "seats; grey is the range under shuffled labels, and the black bar the range over clustering settings.",
            _stable(found),
            scores,
            partial(
                shares,
                reference={**dict.fromkeys(unit, PARITY), RATIO: 1},
                logarithmic=RATIO,
                share_scale=False,
                axis=f"{axis}, and the ratio of the two",
            ),
            found.session_reasons("contribution.lexical", "contribution.conceptual"),
            caution=" ".join(
                [
                    *inside_chance(found, MEASURES),
                    "The chance level rises with the agents' share, so compare conditions on the excess.",
                    "The conceptual measure is fragile: quote it, and the ratio, with its range.",
                ]
            ),
        ),
        excess_exhibit(found, "contribution", MEASURES),
        Exhibit(
            "contribution-windows",
            "Contribution under other windows",
            "Marks that lie close together mean that the result does not depend on how many rounds count as a word's "
            "or an idea's introduction.",
            _stable(found),
            windows,
            partial(shares, series="window", reference=PARITY, axis=axis),
            found.session_reasons("contribution.windows"),
        ),
        Exhibit(
            "clustering-range",
            "Contribution, its ratio and the clustering range",
            "The columns after the ratio give the conceptual contribution under each way of selecting clusters and "
            "each min_samples; the default is leaf, 1.",
            _stable(found),
            settings,
            reasons=found.session_reasons("contribution.range"),
        ),
    ]
    for kind in ("words", "clusters"):
        noun: Literal["word", "cluster"] = "word" if kind == "words" else "cluster"
        exhibits.append(
            Exhibit(
                f"stable-{kind}",
                f"Stable {kind}",
                f"Each {noun} was used in every one of the last {count(found.options.final_rounds, 'round')}; "
                "a score above 0.5 credits it to the agents.",
                _stable(found),
                [_item_row(found, one, item, noun) for one in found.sessions for item in one["contribution"][kind]],
                reasons=found.session_reasons(f"contribution.{'lexical' if kind == 'words' else 'conceptual'}"),
                fold_by="Session",
            )
        )
    return ReportSection("contribution", "Contribution", exhibits)


def _item_row(found: Found, session: DescriptionSession, item: StableItem, noun: Literal["word", "cluster"]) -> Row:
    kinds = session["players"]
    players = [
        f"{player} ({kinds[player]})" if kinds.get(player) in KINDS and kinds[player] not in player else player
        for player in item["introduced_by"]
    ]
    return {
        "Session": found.name(session),
        noun.capitalize(): item[noun],
        "Score": item["score"],
        "Final uses": item["weight"],
        "First round": item["first_round"],
        "Introduced by": some(players, 4),
        "Early uses, humans": item["human_uses"],
        "Early uses, agents": item["agent_uses"],
        "Example texts": "\n".join(item["examples"][: 1 if noun == "word" else 3]),
    }


def _origin(score: float | None) -> str:
    humans, agents, neither = ORIGINS
    return neither if score is None or abs(score - PARITY) < 1e-9 else agents if score > PARITY else humans


def _content_rows(found: Found, measures: dict[Score, str]) -> list[Row]:
    return [
        {**found.place(session), "measure": title, "kind": kinds, "value": means[measure], "n": means["n"][measure]}
        for measure, title in measures.items()
        for session in found.sessions
        for kinds, means in {
            "All": session["content"],
            **{KINDS[k]: session["content"]["by_kind"][k] for k in KINDS},
        }.items()
    ]


def _texts(found: Found, measure: Score) -> str:
    texts = sum(session["content"]["n"][measure] for session in found.sessions)
    return f"{found.counted()}, {count(texts, 'text')}"


def content(found: Found) -> ReportSection:
    vocabulary = []
    for session in found.sessions:
        scores = {item["word"]: item["score"] for item in session["contribution"]["words"]}
        vocabulary += [
            {"session": found.name(session), "word": word, "uses": uses, "origin": _origin(scores.get(word))}
            for word, uses in (session["content"]["vocabulary"] or {}).items()
        ]
    last = f"the last {count(found.options.final_rounds, 'round')}"
    means = partial(
        dots, row="row", panel="measure", series="kind", axis=f"Mean over the texts of {final_rounds(found)}"
    )
    exhibits = [
        Exhibit(
            "word-clouds",
            "The stable vocabulary",
            f"Larger words were used more often in {last}; the colour shows which kind used them more at "
            "first, for its share of the seats.",
            f"{found.counted()}, {count(len(vocabulary), 'word')}",
            vocabulary,
            clouds,
            found.session_reasons("content.vocabulary")
            or ([f"No word was used in each of {last}."] if not vocabulary else []),
            needs="uses",
        ),
        Exhibit(
            "representative-texts",
            "The most representative text",
            f"Of the texts of {last}, this one is on average the most similar to the others.",
            found.counted(),
            [{"Session": found.name(one), "Text": one["content"]["representative_text"]} for one in found.sessions],
            reasons=found.session_reasons("content.representative_text"),
        ),
        Exhibit(
            "content",
            "Concreteness and idea density",
            "Further right, the final texts use more tangible words (rated 1 to 5) or pack more "
            "propositions into ten words.",
            _texts(found, "idea_density"),
            _content_rows(found, CONTENT),
            partial(means, share_scale=False),
            found.session_reasons(*(f"content.{measure}" for measure in CONTENT)),
        ),
        Exhibit(
            "judged-content",
            "Analogy, wholeness and events (model-labelled)",
            "Further right, the judge found the final texts more like a real-world thing, more one "
            "whole, or more a scene.",
            _texts(found, "analogical"),
            _content_rows(found, JUDGED),
            partial(means, limits=dict.fromkeys(JUDGED.values(), (0.0, 1.0))),
            found.session_reasons(*(f"content.{measure}" for measure in JUDGED)),
        ),
    ]
    if agreement := found.result["judge_agreement"]:
        rows = [
            {"Judge": row["a"], "Against": row["b"], "Measure": row["measure"], "Texts": row["n"]}
            | {"Pearson r": row["pearson"], "Spearman rho": row["spearman"]}
            | {"Mean absolute difference": row["mean_absolute_difference"]}
            for row in agreement
        ]
        exhibits.append(
            Exhibit(
                "judge-agreement",
                "Agreement between judges",
                "High correlations and a small difference mean that the choice of judge matters little.",
                count(max(row["n"] for row in agreement), "distinct text"),
                rows,
                reasons=found.reasons("judge_agreement"),
            )
        )
    return ReportSection("content", "Content", exhibits)
