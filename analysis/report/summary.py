"""A result's main figures as plain text, for a terminal."""

from analysis.installed import by_game
from analysis.report import answers
from analysis.report.parts import Findings
from analysis.results import StudyResult


def summary(result: StudyResult) -> str:
    games = by_game(result["sessions"].values())
    blocks = [block for game, _ in games for block in game.printed(Findings(result, game.name))]
    return "\n\n".join(filter(None, [*blocks, "\n".join(answers.sentences(Findings(result)))]))
