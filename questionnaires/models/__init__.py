from questionnaires.models.answers import Answer, Attempt, Display, FallbackInterview, Interview, Rating, Screening
from questionnaires.models.design import Question, Questionnaire

__all__ = [
    "Answer",
    "Attempt",
    "Display",
    "FallbackInterview",
    "Interview",
    "Question",
    "Questionnaire",
    "Rating",
    "Screening",
]
