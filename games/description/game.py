"""The description game's rules."""

import hashlib
import json
from collections import defaultdict
from collections.abc import Mapping, Sequence
from functools import lru_cache, partial
from random import Random

import numpy as np
from django.core.cache import cache
from django.db.models import Avg, QuerySet
from django.utils.translation import gettext_noop as _

from games.description import payoffs
from games.description.replies import read_description
from games.description.settings import DescriptionSettings
from language.embedder import embed, embed_one
from sessions.game import (
    LABEL_WORDS,
    Curve,
    Game,
    Move,
    Past,
    Prompt,
    Seats,
    Value,
    View,
    Words,
    clean_text,
    quoted,
    shown_text,
)
from sessions.models import Session, Turn
from studies.placeholders import fill
from studies.translation import translated

SCRIPTED_SENTENCE = _("{kind} {thing} {pose}.")
SCRIPTED_WORDS = {
    "kind": (_("A small"), _("A tall"), _("A thin"), _("A proud"), _("A tired"), _("An angular")),
    "thing": (_("fox"), _("dancer"), _("bird"), _("rabbit"), _("sailor"), _("cat"), _("monk"), _("horse")),
    "pose": (
        *(_("sitting still"), _("leaning forward"), _("looking back")),
        *(_("running away"), _("resting on a rock"), _("reaching up")),
    ),
}


SIMILARITY = Value("similarity", float, "The cosine similarity of the two partners' texts.", scale="-1 to 1")


class Description(Game[DescriptionSettings]):
    """Pairs describe a figure round after round, and are paid for describing it alike."""

    name = "description"
    schema = DescriptionSettings
    is_paired = True
    is_local = True
    needs_embeddings = True
    values = (SIMILARITY,)
    columns = ("partner", "similarity", "payoff", "total", "told")
    curve = Curve("Consensus", "similarity", (0, 1))
    screening = ("sentence", "descriptions", "goal")

    def memory(self, settings: DescriptionSettings) -> int:
        return max(settings.memory, 1)

    def rounds_shown(self, settings: DescriptionSettings) -> int:
        return settings.memory

    def view(self, session: Session, seats: Seats, turn: Turn, past: Past) -> View:
        own = [
            past[r][turn.seat_id] for r in sorted(past) if turn.seat_id in past[r] and past[r][turn.seat_id].settled_at
        ]
        history = [
            {
                "round": each.round,
                "own": each.text or None,
                "partner": shown_text(past[each.round].get(each.partner_id or 0)),
                "sat_out": each.partner_id is None,
                "told": LABEL_WORDS[each.told],
                "similarity": None if (score := SIMILARITY.read(each)) is None else f"{score:.2f}",
                "pay": f"{round(each.payoff, 2) + 0:+.2f}",
            }
            for each in own
            if each.payoff is not None and each.round >= turn.round - self.settings_of(session).memory
        ]
        total = next((each.total for each in reversed(own) if each.total is not None), 0)
        return {"round": turn.round, "total": f"{total:.2f}", "told": LABEL_WORDS[turn.told], "history": history}

    def prompt(self, settings: DescriptionSettings, view: View) -> Prompt:
        lines = [
            f"Round {row['round']}: you wrote {quoted(row['own'])}; your partner"
            + (f" ({row['told']})" if row["told"] else "")
            + f" wrote {quoted(row['partner'])}; similarity {row['similarity'] or 'none'}; pay {row['pay']}."
            for row in view["history"]
        ]
        traits = {"high-adoption": settings.high_adoption_prompt, "high-persistence": settings.high_persistence_prompt}
        values = {
            "rounds": settings.rounds,
            "round": view["round"],
            "min_pay": f"{settings.min_pay:g}",
            "max_pay": f"{settings.max_pay:+g}",
            "max_characters": settings.max_characters,
            "trait": traits.get(settings.trait, ""),
            "history": "\n".join(["Your latest rounds:", *lines]) if lines else "",
            "total": view["total"],
            "partner": f"Your partner in this round is {view['told']}." if view["told"] else "",
        }
        return Prompt(fill(settings.system_prompt, values), fill(settings.turn_prompt, values))

    def longest_view(self, settings: DescriptionSettings) -> View:
        sentence = "A figure that leans to one side, with a small head above a wide body. "
        text = (sentence * settings.max_characters)[: settings.max_characters].strip()
        told = "" if settings.identity == "hidden" else LABEL_WORDS["human"]
        history = [
            {"round": number, "own": text, "partner": text, "told": told, "similarity": "1.00", "pay": "+2.00"}
            for number in range(max(settings.rounds - settings.memory, 1), settings.rounds)
        ]
        return {"round": settings.rounds, "total": "10.00", "told": told, "history": history}

    def sample_views(self, settings: DescriptionSettings) -> dict[str, View]:
        last = self.longest_view(settings)
        rows = [
            row | {"own": "A fox sits.", "partner": "A sitting fox.", "similarity": "0.90"} for row in last["history"]
        ]
        first = last | {"round": 1, "total": "0.00", "history": []}
        return {"The first round": first, "The last round": last | {"history": [r | {"pay": "+1.70"} for r in rows]}}

    def read_reply(self, settings: DescriptionSettings, view: View, reply: str) -> Move:
        return Move(clean_text(read_description(reply), settings.longest_text))

    def scripted(self, settings: DescriptionSettings, view: View, random: Random) -> Move:
        last = view["history"][-1] if view["history"] else {}
        draw, text = random.random(), None
        if draw < settings.scripted_adoption:
            text = last.get("partner")
        elif draw < settings.scripted_adoption + settings.scripted_persistence:
            text = last.get("own")
        if not text:
            words = {part: translated(random.choice(each), settings.language) for part, each in SCRIPTED_WORDS.items()}
            text = fill(translated(SCRIPTED_SENTENCE, settings.language), words)
        return Move(text[: settings.max_characters])

    def settle(self, session: Session, seats: Seats, turns: Sequence[Turn]) -> None:
        settings = self.settings_of(session)
        vectors = {turn.seat_id: np.frombuffer(turn.embedding, np.float32) for turn in turns if turn.embedding}
        alone = [turn.seat_id for turn in turns if turn.seat_id in vectors and turn.partner_id not in vectors]
        mean_pay = dict(Turn.objects.filter(seat__in=alone).values_list("seat").annotate(Avg("payoff")))
        for turn in turns:
            if turn.seat_id not in vectors:
                turn.payoff = settings.min_pay
            elif turn.partner_id not in vectors:
                turn.payoff = max(mean_pay.get(turn.seat_id) or 0, 0)
            else:
                if not (turn.keeps_scores and SIMILARITY.name in turn.values):
                    SIMILARITY.write(turn, payoffs.similarity(vectors[turn.seat_id], vectors[turn.partner_id]))
                turn.payoff = payoffs.round_pay(turn.values[SIMILARITY.name], settings.min_pay, settings.max_pay)
            seat = seats[turn.seat_id]
            seat.total = turn.total = payoffs.running_total(seat.total, turn.payoff, settings.max_total)

    def practise(self, settings: DescriptionSettings, say: Words, form: Mapping[str, object]) -> list[tuple[str, str]]:
        words, text = say["practice"], self.read_form(settings, Turn(), form).text
        partner = _practice_partner(words["description_partner"], settings.embedder)
        score = payoffs.similarity(embed_one(text, settings.embedder), partner)
        pay = payoffs.round_pay(score, settings.min_pay, settings.max_pay)
        return [
            (words["you"], text),
            (words["partner"], words["description_partner"]),
            (words["similarity"], f"{score:.2f}"),
            (words["points"], f"{round(pay, 2) + 0:+.2f}"),
        ]

    def curve_points(self, session: Session, turns: QuerySet[Turn]) -> dict[int, float | None]:
        """Over all pairs of texts, partners or not. A round that has settled is embedded once."""
        rounds: dict[int, list[str]] = defaultdict(list)
        for number, text, status in turns.order_by("round", "seat").values_list("round", "text", "status"):
            rounds[number] += [text] * bool(text.strip() and status != Turn.Status.FAILED)
        model = session.settings.embedder
        return {
            number: cache.get_or_set(_key([model, *texts]), partial(_consensus, texts, model), timeout=24 * 3600)
            for number, texts in rounds.items()
        }


_practice_partner = lru_cache(maxsize=32)(embed_one)


def _key(texts: Sequence[str]) -> str:
    return "consensus:" + hashlib.sha256(json.dumps(texts).encode()).hexdigest()


def _consensus(texts: Sequence[str], model: str) -> float | None:
    if len(texts) < 2:
        return None
    vectors = embed(texts, model).astype(float)
    return float((vectors @ vectors.T)[np.triu_indices(len(texts), 1)].mean())
