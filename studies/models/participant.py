import secrets

from django.db import models


def new_pseudonym() -> str:
    return "p" + secrets.token_hex(6)


def new_token() -> str:
    return secrets.token_urlsafe(24)


class Participant(models.Model):
    study = models.ForeignKey("studies.Study", models.CASCADE, related_name="participants")
    pseudonym = models.CharField(max_length=20, unique=True, default=new_pseudonym, editable=False)
    token = models.CharField(max_length=40, unique=True, default=new_token, editable=False)
    created_at = models.DateTimeField(auto_now_add=True)

    def __str__(self) -> str:
        return self.pseudonym
