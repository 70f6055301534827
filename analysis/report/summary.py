"""A result's main figures as plain text, for a terminal."""

from analysis.report import answers, codes, planned
from analysis.report.chapters import chapters
from analysis.report.parts import Findings
from analysis.results import StudyResult


def summary(result: StudyResult) -> str:
    blocks = [block for own in chapters(result) for block in (own.title, *own.game.printed(own.found))]
    found = Findings(result)
    blocks += ["\n".join(answers.sentences(found)), *codes.printed(found), *planned.printed(found)]
    return "\n\n".join(filter(None, blocks))
