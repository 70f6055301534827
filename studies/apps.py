from django.apps import AppConfig


class StudiesConfig(AppConfig):
    name = "studies"

    def ready(self) -> None:
        import studies.figure_library
        import studies.path_sections  # noqa: F401
