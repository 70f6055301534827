from importlib import import_module

from django.apps import AppConfig


class QuestionnairesConfig(AppConfig):
    name = "questionnaires"

    def ready(self) -> None:
        for module in ("building", "probes", "interviews", "earlier"):
            import_module(f"questionnaires.{module}")
