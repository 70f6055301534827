"""Settings, URLs, ASGI, the Celery app and the command line."""
