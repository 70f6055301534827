"""Changes of parts in a random order: whatever can be saved can be loaded, and a refused change leaves no trace."""

from random import Random

import pytest
from django.db import transaction

from language.errors import InputError
from questionnaires import building
from studies.design import add_condition, freeze, parts
from studies.design.study_file import dump_study, in_full, load_study, loaded_on_trial, parse_study_file
from studies.models import Part

DESIGN = """name = "Any order"
defaults = {game = "opinion", seats = 4, rounds = 3}
grid.agents = [0, 2]
questionnaires = [{stage = "before", title = "First", questions = [{key = "age", kind = "number", text = "Age?"}]}]
probes = [{rounds = [1], questions = [{key = "mood", kind = "number", text = "Mood?"}]}]
"""
SETTINGS = {"rounds": [1, 2, 0], "seats": [4, 6], "memory": [1, 3], "language": ["de", "en"], "group_size": [0, 2, 3]}


class Designer:
    def __init__(self, seed):
        self.random, self.study = Random(seed), load_study(None, parse_study_file(DESIGN))

    def part(self):
        return self.random.choice(parts.use_parts(self.study))

    def add(self):
        kind, index = self.random.choice(Part.Kind.values), self.random.choice([0, 1, None])
        own = {"game": self.random.choice(["naming", "description"])} if kind == "game" else {}
        part = parts.add_part(
            self.study, Part(kind=kind, title=self.random.choice(["After", "看法", "A"]), **own), index
        )
        if kind == "questionnaire":
            question = {"key": f"{part.name}_score", "kind": "number", "text": "How much?"}
            building.build(self.study, {"part": part.name, "questions": [question]})

    def edit(self):
        part = self.part()
        part.title, part.after_days = self.random.choice(["", 'A "title"']), self.random.choice([0, 0, 3, 9])
        part.pay, part.regroup = part.after_days, self.random.random() < 0.5
        if part.is_game and self.random.random() < 0.5:
            key = self.random.choice(["age", "a_score", "after_2_score"])
            part.match = {"question": key, "sides": [{"name": "low", "seats": 2, "to": 30}]}
        parts.save_part(part)

    def move(self):
        parts.move_part(self.part(), self.random.randrange(4))

    def rename(self):
        parts.rename_part(self.part(), self.random.choice(["x", "y", "before", "Z"]))

    def remove(self):
        parts.remove_part(self.part())

    def counterbalance(self):
        parts.counterbalance(self.study, {self.part().name for _ in range(3)})

    def set(self):
        key, some = self.random.choice(sorted(SETTINGS)), self.study.conditions.all()[: self.random.randint(1, 3)]
        parts.set_settings(some, {key: self.random.choice(SETTINGS[key])}, self.random.choice([None, self.part().name]))

    def add_condition(self):
        add_condition(self.study, f"C{self.random.randrange(3)}", "opinion", {"seats": 4})


def stored(study):
    fields = [field.name for field in Part._meta.fields if field.name not in ("id", "study")]
    return list(study.parts.values(*fields)), list(study.conditions.values("name", "game", "values", "other_games"))


@pytest.mark.parametrize("seed", [0, *(pytest.param(seed, marks=pytest.mark.slow) for seed in (1, 2))])
def test_whatever_is_saved_loads_as_the_same_study(db, seed):
    lab = Designer(seed)
    actions = [lab.add, lab.add, lab.edit, lab.move, lab.rename, lab.remove, lab.counterbalance, lab.set, lab.set]
    for action in [lab.add, *lab.random.choices([*actions, lab.add_condition], k=20 if seed else 4)]:
        before = dump_study(lab.study)
        try:
            with transaction.atomic():
                action()
                freeze.design_changed(None, lab.study, action.__name__)
        except InputError:
            assert dump_study(lab.study) == before
            continue
        with loaded_on_trial(parse_study_file(dumped := dump_study(lab.study))) as copy:
            assert stored(copy) == stored(lab.study)
            assert in_full(dump_study(copy)) | {"slug": "any-order"} == in_full(dumped)
    assert lab.study.parts.count() > 1 or lab.study.audit_entries.count() > 5
