"""The Celery app. Tasks of the `sessions` package run on the `agents` queue, and all others on `analysis`."""

import os

from celery import Celery

os.environ.setdefault("DJANGO_SETTINGS_MODULE", "commonground.settings")

app = Celery("commonground")
app.config_from_object("django.conf:settings", namespace="CELERY")
app.set_default()
app.autodiscover_tasks()
