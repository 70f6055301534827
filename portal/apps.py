import pkgutil
from importlib import import_module

from django.apps import AppConfig

ADMIN_SUBJECTS = ("admin", "design", "guide", "monitor", "payments", "results", "coding", "accounts")


class PortalConfig(AppConfig):
    name = "portal"

    def ready(self) -> None:
        """Import every module of the researcher's pages, each of which registers its own."""
        for subject in ADMIN_SUBJECTS:
            package = import_module(f"portal.{subject}")
            for module in pkgutil.iter_modules(package.__path__, f"{package.__name__}."):
                if not module.name.endswith(".urls"):
                    import_module(module.name)
