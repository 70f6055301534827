"""Listings: the studies on Prolific that link to this site, as last read."""

from collections.abc import Iterable, Mapping
from decimal import Decimal
from urllib.parse import urlsplit

from django.db import transaction
from django.utils import timezone

from payments import ledger
from payments.prolific import api, completion_codes, rewards
from payments.prolific.models import ProlificStudy
from studies import audit
from studies.models import Part, RecruitmentId, Study
from studies.participants.recruitment import join_link

Status = RecruitmentId.Status


def status_of(said: str | None) -> str:
    return said if said and said in Status.values else Status.UNKNOWN


def of_study(study: Study) -> list[ProlificStudy]:
    """The listings of the first visit."""
    return list(study.prolific_studies.filter(wave=None).exclude(remote_id=""))


def leads_to(link: str, found: api.Study) -> bool:
    """Only the path is compared, since a tunnel's host can change."""
    return (found.external_study_url or "").partition("?")[0].rstrip("/").endswith(urlsplit(link).path.rstrip("/"))


def links_here(study: Study, found: api.Study) -> bool:
    """Whether it leads to this study's first visit."""
    return leads_to(join_link(study), found)


def fetch(prolific: api.Prolific, listing: ProlificStudy) -> api.Study | None:
    """Ask Prolific for the listing. None means that it was a draft, and has been deleted there."""
    if listing.status == api.DRAFT:
        return api.unless_missing(prolific.study, listing.remote_id)
    return prolific.study(listing.remote_id)


def read_again(prolific: api.Prolific, known: Iterable[ProlificStudy]) -> None:
    for each in known:
        if present := fetch(prolific, each):
            each.currency = prolific.study_currency(each.remote_id) or each.currency
            store(each, present)
        else:
            each.delete()  # as it was on Prolific


def store(listing: ProlificStudy, found: api.Study) -> None:
    """Store what Prolific has just said of the listing."""
    fields = {
        "remote_id": found.id,
        "name": found.name or found.id,
        "status": found.status or "",
        "link": found.external_study_url or "",
        "codes": {
            each.code: [one.action for one in each.actions] for each in found.completion_codes or () if each.code
        },
        "places": found.total_available_places or 0,
        "minutes_allowed": int(found.maximum_allowed_time or 0),
        "reward": found.reward or Decimal("0.00"),
        "screen_out_reward": found.screen_out_reward,
        "currency": listing.currency,
        "read_at": timezone.now(),
    }
    ProlificStudy.objects.filter(id=listing.id).update(**fields)
    vars(listing).update(fields)


@transaction.atomic
def adopt(study: Study, found: api.Study, wave: Part | None = None) -> ProlificStudy:
    """Take on a study that was made or copied on Prolific itself."""
    ledger.lock(study.id)
    listing, is_new = study.prolific_studies.get_or_create(remote_id=found.id, defaults={"wave": wave})
    store(listing, found)
    if is_new:
        audit.record(None, "Prolific study found", study, name=listing.name)
    return listing


def count_strangers(listed: Mapping[ProlificStudy, list[api.Listed]], matched: set[str]) -> None:
    """Store how many submissions await review and are not among those that the site looks after."""
    for each, submissions in listed.items():
        waiting = {one.id for one in submissions if one.status == RecruitmentId.Status.AWAITING_REVIEW}
        ProlificStudy.objects.filter(id=each.id).update(strangers=len(waiting - matched))


def mismatches(listing: ProlificStudy, codes: list[completion_codes.Code]) -> list[str]:
    """Describe each way in which the listing differs from what this study needs."""
    found, link = [], join_link(listing.study)
    if not listing.link.startswith(link.rstrip("/")):
        found.append(f"Its link leads to another address than {link}.")
    if "SESSION_ID" not in listing.link:
        found.append("Its link carries no SESSION_ID, so arrivals cannot be checked.")
    if wrong := [each for each in codes if not _fits(each, listing.codes.get(each.code))]:
        names = ", ".join(each.outcome.label.lower() for each in wrong)
        found.append(f"These codes are missing there, or have another action: {names}.")
    if listing.status != api.COMPLETED and 0 < listing.minutes_allowed < (
        longest := rewards.longest_minutes(listing.study)
    ):
        found.append(
            f"Its submissions time out after {listing.minutes_allowed} minutes, and a visit can take {longest}."
        )
    if listing.strangers:
        found.append(
            f"Submissions that await review and belong to nobody here, or to someone erased: {listing.strangers}. "
            "Review them on Prolific, or it approves them after 21 days."
        )
    return found


def _fits(code: completion_codes.Code, actions: list[str] | None) -> bool:
    decisive = {completion_codes.RETURN, completion_codes.SCREEN_OUT}
    return actions is not None and decisive & {code.action} == decisive & set(actions)
