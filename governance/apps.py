from importlib import import_module

from django.apps import AppConfig


class GovernanceConfig(AppConfig):
    name = "governance"

    def ready(self) -> None:
        import_module("governance.endpoint_uses")
        import_module("governance.gate")
        import_module("governance.part_uses")
        import_module("governance.tasks")
