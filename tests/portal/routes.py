"""Every admin and API route, and who may use it. It is written out here, so that it does not merely echo the code."""

from dataclasses import dataclass, field

NOBODY = frozenset()
SUPERUSER = frozenset({"superuser"})
OWNER = SUPERUSER | {"owner"}
RUNNERS = OWNER | {"experimenter"}
READERS = RUNNERS | {"analyst"}
OVERSEERS = OWNER | {"auditor"}
TEAM = READERS | OVERSEERS
CODERS = READERS | {"coder"}
STAFF = TEAM | {"outsider", "coder"}
ANYONE = STAFF | {"stranger"}


@dataclass(frozen=True)
class Route:
    """`of` is the model whose row the address names. Without it the page is the same address for every study."""

    get: frozenset = NOBODY
    post: frozenset = NOBODY
    of: str | None = None
    query: str = ""
    form: dict = field(default_factory=dict)
    arguments: dict = field(default_factory=dict)


def with_outsider(roles):
    """The outsider owns a study too, so they have every page that owners have for all their studies together."""
    return roles | {"outsider"} if "owner" in roles else roles


def model_pages(label, view, change=NOBODY, add=None, delete=None):
    name = "admin:" + label.replace(".", "_").lower()
    add, delete = (change if each is None else each for each in (add, delete))
    return {
        f"{name}_changelist": Route(with_outsider(view), with_outsider(view)),
        f"{name}_add": Route(with_outsider(add), with_outsider(add)),
        f"{name}_change": Route(view, change, label),
        f"{name}_history": Route(view, view, label),
        f"{name}_delete": Route(delete, delete, label, form={"post": "yes"}),
    }


STUDY, SESSION, PERSON = "studies.Study", "play.Session", "studies.Participant"

SITE = {
    "home": Route(ANYONE),
    "going_public": Route(STAFF),
    "open_demo": Route(post=OWNER, of=STUDY),
    "admin:index": Route(STAFF, STAFF),
    "admin:app_list": Route(STAFF, STAFF, arguments={"app_label": "studies"}),
    "admin:login": Route(ANYONE, ANYONE),
    "sign_in": Route(ANYONE, ANYONE),
    "admin:logout": Route(post=ANYONE),
    "admin_password_reset": Route(ANYONE, ANYONE),
    "password_reset_confirm": Route(ANYONE, ANYONE, arguments={"uidb64": "MQ", "token": "a-guess"}),
    "accept_invitation": Route(ANYONE, ANYONE, arguments={"secret": "a-guess"}),
    "admin:account": Route(STAFF, STAFF),
    "admin:two_factor": Route(STAFF, STAFF),
    "admin:password_change": Route(STAFF, STAFF),
    "admin:password_change_done": Route(STAFF, STAFF),
    "admin:jsi18n": Route(STAFF, STAFF),
    "admin:autocomplete": Route(STAFF, STAFF, query="app_label=studies&model_name=condition&field_name=study"),
    "admin:view_on_site": Route(of=PERSON),  # it would give away a participant's link
    **model_pages("studies.User", SUPERUSER, SUPERUSER, delete=NOBODY),
    "admin:auth_user_password_change": Route(SUPERUSER, SUPERUSER, "studies.User"),
    **model_pages("studies.Endpoint", SUPERUSER, SUPERUSER),
    "admin:studies_endpoint_check": Route(post=SUPERUSER, of="studies.Endpoint"),
}
DESIGN = {
    **model_pages(STUDY, TEAM, RUNNERS, add=STAFF, delete=NOBODY),  # a study with sessions stays
    "admin:studies_study_changelist": Route(STAFF, STAFF),  # anyone may begin a study there, and a coder's is empty
    "admin:studies_study_load": Route(STAFF, STAFF),
    "payment_suspension": Route(OWNER, OWNER, STUDY),
    "admin:check_study": Route(post=RUNNERS, of=STUDY),
    "admin:studies_study_file": Route(TEAM, of=STUDY),
    "admin:studies_timeline": Route(TEAM, RUNNERS, STUDY),
    "admin:studies_part_add": Route(RUNNERS, RUNNERS, STUDY),
    "admin:studies_part": Route(RUNNERS, RUNNERS, STUDY),
    "admin:studies_part_preview": Route(TEAM, of=STUDY),
    "admin:studies_part_screen": Route(TEAM, of="studies.Condition", arguments={"place": 0, "screen": "instructions"}),
    **model_pages("studies.Condition", TEAM, RUNNERS),
    "admin:studies_condition_preview": Route(post=RUNNERS, of=STUDY, query="study={pk}&game=opinion"),
    "admin:studies_condition_grid": Route(RUNNERS, RUNNERS, STUDY),
    **model_pages("studies.Figure", TEAM),
    "admin:studies_figure_png": Route(TEAM, of="studies.Figure"),
    "admin:studies_figure_gallery": Route(TEAM, RUNNERS, STUDY, form={"do": "stop"}),
    "admin:studies_figure_choice": Route(RUNNERS, RUNNERS, STUDY),
    **model_pages("questionnaires.Questionnaire", TEAM, RUNNERS, delete=NOBODY),  # it has answers
    "admin:questionnaires": Route(RUNNERS, RUNNERS, STUDY),
    "admin:questionnaire_preview": Route(TEAM, of="questionnaires.Questionnaire"),
    **model_pages("studies.ConsentVersion", TEAM),
    "admin:consent_publish": Route(RUNNERS, RUNNERS, STUDY),
    "admin:plan_needs": Route(TEAM, of=STUDY),
    "admin:plan_edit": Route(RUNNERS, RUNNERS, STUDY),
    "admin:wording": Route(RUNNERS, RUNNERS, STUDY),
    **model_pages("studies.Recruitment", TEAM, RUNNERS),
}
RUNNING = {
    **model_pages("studies.TimeSlot", TEAM, RUNNERS),
    "admin:recruitment_door": Route(post=RUNNERS, of=STUDY),
    "admin:rehearse": Route(post=RUNNERS, of=STUDY),
    "admin:invitations": Route(OWNER, OWNER, STUDY),
    "admin:schedule": Route(RUNNERS, of=STUDY),
    "admin:support_inbox": Route(RUNNERS, RUNNERS, STUDY),
    **model_pages(SESSION, READERS),
    "admin:play_session_add": Route(RUNNERS, RUNNERS, STUDY, query="study={pk}", form={"condition": "0"}),
    "admin:play_session_monitor": Route(RUNNERS, of=SESSION),
    "admin:play_session_board": Route(RUNNERS, of=SESSION),
    "admin:play_session_control": Route(post=RUNNERS, of=SESSION, form={"do": "pause"}),
    **model_pages("play.Sweep", READERS),
    "admin:play_sweep_start": Route(RUNNERS, RUNNERS, STUDY, form={"max_calls": "1"}),
    "admin:play_sweep_control": Route(post=RUNNERS, of="play.Sweep", form={"do": "cancel"}),
    **model_pages("play.PaymentBatch", RUNNERS),
    "admin:play_pay_sheet": Route(RUNNERS, RUNNERS, STUDY, form={"do": "prepare"}),
    "admin:prolific": Route(OWNER, OWNER, STUDY, form={"do": "read"}),
    "admin:waves": Route(RUNNERS, RUNNERS, STUDY, form={"do": "read"}),
    "admin:prolific_draft": Route(OWNER, OWNER, STUDY),
    "admin:play_pay_sheet_file": Route(RUNNERS, of=STUDY),
}
DATA = {
    **model_pages(PERSON, READERS),
    **model_pages("studies.RecruitmentId", OWNER),
    **model_pages("questionnaires.Screening", READERS, RUNNERS, add=NOBODY, delete=NOBODY),
    **model_pages("questionnaires.Answer", READERS),
    **model_pages("questionnaires.Rating", READERS),
    **model_pages("play.Seat", READERS),
    **model_pages("play.Turn", READERS),
    **model_pages("play.ModelCall", READERS),
    "admin:replay_set_up": Route(RUNNERS, RUNNERS, SESSION, form={"do": "estimate"}, arguments={"mode": "rerun"}),
    "admin:label_prompts": Route(READERS, of=STUDY),
    "admin:replays": Route(READERS, of=STUDY),
    "admin:replay": Route(READERS, READERS, of="play.Replay"),
    "admin:replay_report": Route(READERS, of="play.Replay"),
    "admin:replay_download": Route(READERS, of="play.Replay", arguments={"name": "prompts"}),
    "admin:play_session_reading": Route(READERS, of=SESSION),
    "admin:play_session_transcript": Route(READERS, of=SESSION),
    **model_pages("analysis.Analysis", READERS),
    "admin:analysis_analysis_change": Route(READERS, READERS, "analysis.Analysis"),  # only a way to the results
    "admin:analysis_results": Route(READERS, READERS, STUDY),
    "admin:analysis_progress": Route(READERS, READERS, STUDY),
    "admin:analysis_recompute": Route(post=READERS, of=STUDY),
    "admin:analysis_options": Route(READERS, READERS, STUDY),
    "admin:analysis_report": Route(READERS, READERS, STUDY),
    "admin:analysis_download": Route(READERS, READERS, STUDY, arguments={"kind": "json"}),
    "admin:coding": Route(READERS, RUNNERS, STUDY, form={"do": "draw"}),
    "admin:coding_code": Route(RUNNERS, RUNNERS, STUDY),
    "admin:coding_judges": Route(READERS, READERS, STUDY),
    "admin:coding_label": Route(CODERS, CODERS, STUDY, form={"text": "a-guess"}),
    "admin:analysis_transcriptupload_add": Route(STAFF, STAFF),
    "admin:analysis_transcriptupload_columns": Route(
        frozenset({"owner"}), frozenset({"owner"}), of="analysis.TranscriptUpload"
    ),
    "admin:analysis_transcriptupload_confirm": Route(post=frozenset({"owner"}), of="analysis.TranscriptUpload"),
}
GOVERNANCE = {
    **model_pages("studies.Protocol", TEAM, OWNER, delete=NOBODY),
    **model_pages("studies.Membership", TEAM, OWNER),
    "admin:invite_colleague": Route(OWNER, OWNER, STUDY, form={"name": "A colleague", "role": "owner"}),
    **model_pages("studies.FrozenDesign", TEAM),
    "admin:studies_frozendesign_file": Route(TEAM, of="studies.FrozenDesign"),
    **model_pages("studies.Amendment", TEAM),
    "admin:studies_amendment_file": Route(TEAM, of="studies.Amendment"),
    **model_pages("studies.Consent", OVERSEERS),
    **model_pages("studies.Withdrawal", OVERSEERS),
    **model_pages("studies.AuditEntry", OVERSEERS),
    "admin:verify_audit": Route(with_outsider(OVERSEERS)),
    "admin:ethics_report": Route(OVERSEERS, of=STUDY),
    "admin:participant_copy": Route(OWNER, of=PERSON),
    "admin:participant_erase": Route(OWNER, OWNER, PERSON),
    "admin:exclude_session": Route(RUNNERS, RUNNERS, SESSION, form={"reason": "A reason."}),
    "admin:exclude_seat": Route(RUNNERS, RUNNERS, "play.Seat", form={"reason": "A reason."}),
    **model_pages("governance.ApiToken", OWNER, add=STAFF),  # the token is the owner's
    "admin:governance_apitoken_changelist": Route(STAFF, STAFF),
}


def tables(roles, names):
    return {f"api:{name}": Route(roles, of=STUDY) for name in names.split()}


API = {
    **{f"api:{name}": Route(ANYONE) for name in ("index", "schema", "docs", "load.R", "load.py")},
    **{f"api:{name}-client.tar.gz": Route(ANYONE) for name in ("python", "r")},
    "api:study_file": Route(TEAM, RUNNERS, STUDY),
    "api:copy_study": Route(post=TEAM, of=STUDY),
    "api:estimate": Route(RUNNERS, of=STUDY),
    "api:simulation": Route(READERS, of="play.Sweep"),
    **{f"api:{name}_simulation": Route(post=RUNNERS, of="play.Sweep") for name in ("pause", "resume", "cancel")},
    "api:open_session": Route(post=RUNNERS, of=STUDY),
    "api:options": Route(READERS, READERS, STUDY),
    **tables(TEAM, "codes"),
    **tables(READERS, "labels"),
    "api:coding": Route(READERS, RUNNERS, STUDY),
    "api:estimate_coding": Route(RUNNERS, of=STUDY),
    **{f"api:{name}": Route(post=RUNNERS, of=STUDY) for name in ("stop_coding", "draw_sample", "upload_labels")},
    "api:replays": Route(READERS, RUNNERS, STUDY),
    "api:estimate_replay": Route(post=RUNNERS, of=STUDY),
    **{f"api:{name}": Route(READERS, of="play.Replay") for name in ("replay", "replay_result", "replay_report")},
    "api:replay_table": Route(READERS, of="play.Replay", arguments={"name": "prompts"}),
    **{f"api:{name}_replay": Route(post=RUNNERS, of="play.Replay") for name in ("pause", "resume", "cancel")},
    "api:studies": Route(STAFF, STAFF),
    **tables(TEAM, "study conditions parts questions designs"),
    **tables(READERS, "sessions seats rounds turns participants answers ratings reflections screenings flags"),
    **tables(READERS, "probes agent_answers interview_calls planned_tests planned_weights"),
    **tables(READERS, "ledger model_calls prompts label_prompts measures analysis results package spreadsheet"),
    **tables(READERS, "conversation_turns announcements waves attempts displays link_parameters"),
    **tables(OVERSEERS, "protocol approved_endpoints amendments consent_versions consents withdrawals audit_log"),
    "api:ethics_report": Route(OVERSEERS, of=STUDY),
    "api:simulations": Route(READERS, RUNNERS, STUDY),
    "api:recompute": Route(post=READERS, of=STUDY),
    "api:copy": Route(OWNER, of=PERSON),
    "api:erase": Route(OWNER, OWNER, of=PERSON),
}

ROUTES = SITE | DESIGN | RUNNING | DATA | GOVERNANCE | API
