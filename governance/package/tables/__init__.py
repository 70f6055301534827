"""Every table that leaves the site."""

from analysis.site.codes import codes_of
from governance.package.table import Table
from governance.package.tables import conversations, design, interviews, oversight, people, planned, play, results
from governance.package.tables.coding import CODES, LABELS
from governance.package.tables.game_values import has_conversation
from governance.package.tables.parts import PARTS
from governance.package.tables.prompts import LABEL_PROMPTS, PROMPTS
from governance.package.tables.quizzes import ATTEMPTS, DISPLAYS, used_in
from governance.package.tables.waves import WAVES
from studies.models import LinkParameter, Study

# The tables of every data package.
PACKAGE = [
    design.CONDITIONS,
    play.SESSIONS,
    play.SEATS,
    play.ROUNDS,
    play.TURNS,
    people.PARTICIPANTS,
    people.QUESTIONS,
    people.ANSWERS,
    interviews.PROBES,
    interviews.AGENT_ANSWERS,
    people.RATINGS,
    people.REFLECTIONS,
    people.SCREENINGS,
    people.FLAGS,
    results.MODEL_CALLS,
    interviews.INTERVIEW_CALLS,
    results.MEASURES,
    planned.PLANNED_TESTS,
    planned.PLANNED_WEIGHTS,
]
OF_CONVERSATIONS = [conversations.CONVERSATION_TURNS, conversations.ANNOUNCEMENTS]

# The tables of the API.
TABLES = [
    *PACKAGE,
    *OF_CONVERSATIONS,
    PARTS,
    WAVES,
    ATTEMPTS,
    DISPLAYS,
    CODES,
    LABELS,
    people.LINK_PARAMETERS,
    PROMPTS,
    LABEL_PROMPTS,
    design.DESIGNS,
    people.LEDGER,
    oversight.PROTOCOL,
    oversight.APPROVED_ENDPOINTS,
    oversight.AMENDMENTS,
    oversight.CONSENT_VERSIONS,
    oversight.CONSENTS,
    oversight.WITHDRAWALS,
    oversight.AUDIT_LOG,
]


def in_package(study: Study) -> list[Table]:
    of_parts = [PARTS] * study.parts.exists() + [WAVES] * study.parts.exclude(after_days=0).exists()
    of_links = [people.LINK_PARAMETERS] * LinkParameter.objects.filter(participant__study=study).exists()
    of_codes = [CODES, LABELS] * bool(codes_of(study))
    return [*PACKAGE, *OF_CONVERSATIONS * has_conversation(study), *of_parts, *used_in(study), *of_links, *of_codes]
