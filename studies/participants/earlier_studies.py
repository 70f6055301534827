"""Keeping out people who took part in other studies of this site."""

from collections.abc import Iterable

from django.db.models import QuerySet
from django.db.models.signals import pre_save
from django.dispatch import receiver

from language.errors import InputError
from studies.access import Right, studies_for
from studies.models import Participant, Recruitment, RecruitmentId, Study, User


def choices_for(actor: User) -> QuerySet[Study]:
    return studies_for(actor, Right.VIEW).exclude(origin=Study.Origin.IMPORTED).order_by("name")


def check_named(actor: User | None, slugs: Iterable[str]) -> None:
    """Refuse a study that the actor cannot see, in the same words as one that does not exist."""
    if actor and (unknown := set(slugs) - set(choices_for(actor).values_list("slug", flat=True))):
        raise InputError(f"You can see no study with the short name {min(unknown)!r}.")


def took_part(recruitment: Recruitment, link: RecruitmentId | None) -> bool:
    """Whether that id or invitation consented in a study that this one excludes."""
    if not (link and recruitment.excluded_studies):
        return False
    ids = RecruitmentId.objects.filter(study__slug__in=recruitment.excluded_studies, source=link.source)
    ids = ids.exclude(study=recruitment.study_id).exclude(participant__consented_at=None)
    if link.source != Participant.Source.INVITATION:
        return ids.filter(value=link.value).exists()
    return _who(link.value) in map(_who, ids.values_list("value", flat=True))


def _who(invited: str) -> str:
    """An invitation is a name, an address, or a name with its address in angle brackets."""
    return invited.rpartition("<")[2].removesuffix(">").strip().casefold()


@receiver(pre_save, sender=Study)
def follow_short_name(instance: Study, **_: object) -> None:
    """A study stays excluded when it gets another short name."""
    renamed = Study.objects.filter(id=instance.pk).exclude(slug=instance.slug)
    for old in renamed.values_list("slug", flat=True) if instance.pk else ():
        for id_, slugs in Recruitment.objects.values_list("id", "excluded_studies"):
            if old in slugs:
                followed = [instance.slug if slug == old else slug for slug in slugs]
                Recruitment.objects.filter(id=id_).update(excluded_studies=followed)
