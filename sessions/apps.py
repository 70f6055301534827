from importlib import import_module

from django.apps import AppConfig
from django.db.models.signals import post_migrate


def _store_declarations(plan: object = None, **_: object) -> None:
    """An upgrade is the first chance to do so for the sessions of an earlier release."""
    from django.db import connection
    from django.db.migrations.executor import MigrationExecutor

    if not plan:
        return
    executor = MigrationExecutor(connection)
    if not executor.migration_plan(executor.loader.graph.leaf_nodes()):
        import_module("sessions.declarations").store_all()


class SessionsConfig(AppConfig):
    name = "sessions"
    label = "play"  # Django's own sign-in app has the label "sessions"
    verbose_name = "Sessions"

    def ready(self) -> None:
        import_module("sessions.registry").load()
        import_module("sessions.declarations")
        post_migrate.connect(_store_declarations, sender=self)
        import_module("sessions.tasks")
        import_module("sessions.engine.conversation.absence")
        import_module("sessions.agents.preload")
        import_module("sessions.agents.turns")
        import_module("sessions.replay.imported_views")
        import_module("sessions.replay.predictions")
        import_module("sessions.seating.lobby")
        import_module("sessions.seating.design_edits")
        import_module("sessions.seating.departures")
        import_module("sessions.seating.waiting_room")
        import_module("sessions.agents.early_seats")
