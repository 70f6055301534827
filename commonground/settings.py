"""All settings, read from the environment."""

import os
import re
import secrets
import socket
import sys
import warnings
from datetime import timedelta
from pathlib import Path
from typing import Any
from urllib.parse import SplitResult, urlsplit

import dj_database_url
import django_stubs_ext
import platformdirs
from csp.constants import NONE, SELF, UNSAFE_INLINE
from django.conf import global_settings
from django.core.exceptions import ImproperlyConfigured
from filelock import FileLock

from commonground import open_files
from commonground.mail import mail_settings
from governance.api.settings import REST_FRAMEWORK, SPECTACULAR_SETTINGS  # noqa: F401
from sessions import game_packages
from studies.site_address import is_public, read_address

django_stubs_ext.monkeypatch()

BASE_DIR = Path(__file__).resolve().parent.parent
HOME = Path(os.environ.get("COMMONGROUND_HOME") or platformdirs.user_data_dir("commonground")).expanduser().resolve()
HOME.mkdir(mode=0o700, parents=True, exist_ok=True)
SECRET_KEY_FILE = HOME / "secret-key"
ADDRESS_FILE = HOME / "public-address"
# A quiet connection is probed after some seconds and then every few, so both ends notice a cut network within ten.
PROBE_AFTER, PROBE_EVERY, PROBES = 4, 2, 3
# People at once, with one web process on SQLite, and with two on PostgreSQL. See docs/benchmarks.md.
ONE_PROCESS_CAPACITY, SERVER_CAPACITY = 200, 400
SMALLEST_POOL = 10  # A web process holds seven connections for as long as it runs.


def _stored_secret() -> str:
    with FileLock(HOME / "secret-key.lock"):
        if not SECRET_KEY_FILE.exists() or not SECRET_KEY_FILE.read_text():
            SECRET_KEY_FILE.touch(mode=0o600)
            SECRET_KEY_FILE.write_text(secrets.token_urlsafe(50))
        return SECRET_KEY_FILE.read_text()


def _site_url() -> SplitResult:
    source, given = "COMMONGROUND_URL", os.environ.get("COMMONGROUND_URL", "").strip()
    if not given and ADDRESS_FILE.exists():
        source, given = f"The address in {ADDRESS_FILE}", ADDRESS_FILE.read_text(errors="replace").strip()
    address = read_address(given or "http://127.0.0.1:8000")
    if address is None:
        raise ImproperlyConfigured(f"{source} must look like https://lab.example.org, not {given!r}.")
    return urlsplit(address)


def _connection_options() -> dict[str, object]:
    """`options` sets PostgreSQL's own end, which then rolls back a lost host's transactions and frees their locks."""
    probing = {"keepalives_idle": PROBE_AFTER, "keepalives_interval": PROBE_EVERY, "keepalives_count": PROBES}
    timeout = {"tcp_user_timeout": 1000 * (PROBE_AFTER + PROBES * PROBE_EVERY)}
    # Compiling the pay sheet's query to machine code would take PostgreSQL a second, and running it takes far less.
    server = {f"tcp_{name}": value for name, value in probing.items()} | timeout | {"jit": "off"}
    return probing | timeout | {"options": " ".join(f"-c {name}={value}" for name, value in server.items())}


def _database() -> dict[str, Any]:
    database: dict[str, Any] = {"ENGINE": "django.db.backends.sqlite3", "NAME": HOME / "commonground.sqlite3"}
    if url := os.environ.get("DATABASE_URL"):
        try:
            database = dict(dj_database_url.parse(url, conn_health_checks=True))
        except ValueError:
            database = {}
    if database.get("ENGINE") == "django.db.backends.sqlite3":
        options = {
            # A deferred transaction that later writes fails at once when another writer got there first.
            "transaction_mode": "IMMEDIATE",
            "timeout": 30,
            # A commit returns once it is on the disk. On macOS only `fullfsync` gets it past the drive's own cache.
            "init_command": (
                "PRAGMA journal_mode=WAL; PRAGMA synchronous=FULL; PRAGMA fullfsync=ON; PRAGMA secure_delete=ON"
            ),
        }
        return database | {"OPTIONS": options, "TEST": {"NAME": HOME / "test.sqlite3"}}
    if database.get("ENGINE") != "django.db.backends.postgresql":
        raise ImproperlyConfigured("DATABASE_URL must look like postgres://USER:PASSWORD@HOST:PORT/NAME.")
    database["OPTIONS"] = {"connect_timeout": 10, **_connection_options(), **database.get("OPTIONS", {})}
    size = os.environ.get("COMMONGROUND_POOL_SIZE") or "0"
    if not size.isdecimal() or 0 < int(size) < SMALLEST_POOL:
        raise ImproperlyConfigured(f"COMMONGROUND_POOL_SIZE must be 0, or a number from {SMALLEST_POOL} up.")
    if int(size):
        # A pool that soon gives up on a lost database starts afresh at the next request, and so recovers soonest.
        database["OPTIONS"]["pool"] = {"min_size": 8, "max_size": int(size), "timeout": 5, "reconnect_timeout": 2}
    return database


def _capacity(database: dict[str, Any]) -> int:
    usual = ONE_PROCESS_CAPACITY if "sqlite" in database["ENGINE"] else SERVER_CAPACITY
    given = os.environ.get("COMMONGROUND_CAPACITY") or str(usual)
    if not given.isdecimal() or not int(given):
        raise ImproperlyConfigured(f"COMMONGROUND_CAPACITY must be a number of people, from 1 up, not {given!r}.")
    return int(given)


def _worker_calls() -> int:
    """The most calls that one agents' worker has under way at each endpoint, or 0 for no limit of its own."""
    given = os.environ.get("COMMONGROUND_WORKER_CALLS") or "0"
    if not given.isdecimal():
        raise ImproperlyConfigured(f"COMMONGROUND_WORKER_CALLS must be a number of calls, not {given!r}.")
    return int(given)


SECRET_KEY = os.environ.get("COMMONGROUND_SECRET_KEY") or _stored_secret()

_url = _site_url()
SITE_URL = _url.geturl()
ALLOWED_HOSTS = ["127.0.0.1", "localhost", "[::1]", re.sub(r":\d+$", "", _url.netloc)]
CSRF_TRUSTED_ORIGINS = [SITE_URL]
# Whose X-Forwarded-For and X-Forwarded-Proto are believed. With no public address there is no proxy to believe.
TRUSTED_PROXIES = os.environ.get("FORWARDED_ALLOW_IPS", "127.0.0.1,::1" if is_public(SITE_URL) else "")
if _url.scheme == "https":
    SESSION_COOKIE_SECURE = CSRF_COOKIE_SECURE = SECURE_SSL_REDIRECT = True
    SECURE_REDIRECT_EXEMPT = ["^health/"]
    SECURE_SSL_HOST = _url.netloc  # The loopback address has no TLS to be sent to.
    SECURE_HSTS_SECONDS = 365 * 24 * 3600
    SECURE_HSTS_INCLUDE_SUBDOMAINS = SECURE_HSTS_PRELOAD = True

INSTALLED_APPS = [
    "commonground",
    "governance",
    "payments",
    "accounts",
    "analysis",
    "questionnaires",
    "sessions",
    "calls",
    "studies",
    "portal",  # after `sessions`, which loads the games that its pages and tables are built from
    "django.contrib.admin",
    "django.contrib.auth",
    "django.contrib.contenttypes",
    "django.contrib.sessions",
    "django.contrib.messages",
    "django.contrib.staticfiles",
    "axes",
    "django_otp",
    "django_otp.plugins.otp_totp",
    "django_otp.plugins.otp_static",
    "rest_framework",
    "drf_spectacular",
    "drf_spectacular_sidecar",
]
MIDDLEWARE = [
    "commonground.running.unknown_address.middleware",
    "django.middleware.security.SecurityMiddleware",
    "whitenoise.middleware.WhiteNoiseMiddleware",
    "csp.middleware.CSPMiddleware",
    "portal.speaking.middleware",
    "django.contrib.sessions.middleware.SessionMiddleware",
    "django.middleware.common.CommonMiddleware",
    "django.middleware.csrf.CsrfViewMiddleware",
    "django.contrib.auth.middleware.AuthenticationMiddleware",
    "django.contrib.messages.middleware.MessageMiddleware",
    "django.middleware.clickjacking.XFrameOptionsMiddleware",
    "portal.participant.shared_computer.ClosedVisits",
    "portal.admin.missing_game.ExplainMissingGame",
    "accounts.lockout.RememberBrowser",
    "axes.middleware.AxesMiddleware",
]
ROOT_URLCONF = "commonground.urls"
TEMPLATES = [
    {
        "BACKEND": "django.template.backends.django.DjangoTemplates",
        "DIRS": [BASE_DIR / "templates", *game_packages.folders("templates").values()],
        "APP_DIRS": True,
        "OPTIONS": {
            "context_processors": [
                "django.template.context_processors.request",
                "django.contrib.auth.context_processors.auth",
                "django.contrib.messages.context_processors.messages",
            ]
        },
    }
]

DATABASES = {"default": _database()}
WANTED_CAPACITY, OPEN_FILES = _capacity(DATABASES["default"]), open_files.raise_limit()
CAPACITY = min(WANTED_CAPACITY, open_files.people_within(OPEN_FILES))
WORKER_CALLS = _worker_calls()
DEFAULT_AUTO_FIELD = "django.db.models.BigAutoField"

AUTH_USER_MODEL = "studies.User"
AUTHENTICATION_BACKENDS = ["axes.backends.AxesStandaloneBackend", "django.contrib.auth.backends.ModelBackend"]
AUTH_PASSWORD_VALIDATORS = [
    {"NAME": f"django.contrib.auth.password_validation.{name}Validator"}
    for name in ("UserAttributeSimilarity", "MinimumLength", "CommonPassword", "NumericPassword")
]
LOGIN_URL = "admin:login"
PASSWORD_RESET_TIMEOUT = 24 * 3600
OTP_TOTP_ISSUER = f"Commonground at {_url.hostname}"
if (_two_factor := os.environ.get("COMMONGROUND_REQUIRE_TWO_FACTOR") or "0") not in ("0", "1"):
    raise ImproperlyConfigured("COMMONGROUND_REQUIRE_TWO_FACTOR must be 1 or 0.")
REQUIRE_TWO_FACTOR = _two_factor == "1"
globals().update(mail_settings())
CONTENT_SECURITY_POLICY = {
    "DIRECTIVES": {
        "default-src": [SELF],
        "img-src": [SELF, "data:"],
        "style-src": [SELF, UNSAFE_INLINE],
        "object-src": [NONE],
        "base-uri": [NONE],
        "frame-ancestors": [SELF],
    }
}

TIME_ZONE = "UTC"
LANGUAGE_CODE = "en"
LOCALE_PATHS = [BASE_DIR / "studies" / "locale", *game_packages.folders("locale").values()]
# What a browser may ask for outside a study. A study may have any language.
_translated = ["en", *sorted(each.name.lower().replace("_", "-") for each in LOCALE_PATHS[0].iterdir())]
LANGUAGES = [(code, code) for code in _translated]

STATIC_URL = "/static/"
STATICFILES_DIRS = [BASE_DIR / "templates" / "static", *game_packages.folders("static").values()]
STORAGES = {**global_settings.STORAGES, "staticfiles": {"BACKEND": "commonground.static_files.Dated"}}
WHITENOISE_USE_FINDERS = True
WHITENOISE_MAX_AGE = 3600  # about a visit. A file that a script or a stylesheet names has no date in its address.
warnings.filterwarnings("ignore", "StreamingHttpResponse must consume synchronous iterators")  # Files are small.
MEDIA_ROOT = HOME / "files"
DATA_UPLOAD_MAX_NUMBER_FIELDS = 4000  # The form of a questionnaire with 200 questions.
DATA_UPLOAD_MAX_NUMBER_FILES = 500  # A folder of figures.

PROLIFIC_URL = (os.environ.get("COMMONGROUND_PROLIFIC_URL") or "https://api.prolific.com").rstrip("/")

FILE_BROKER = "filesystem://localhost"
CELERY_BROKER_URL = os.environ.get("CELERY_BROKER_URL") or FILE_BROKER
CELERY_BROKER_TRANSPORT_OPTIONS: dict[str, Any]
if CELERY_BROKER_URL == FILE_BROKER:
    (HOME / "broker").mkdir(exist_ok=True)
    CELERY_BROKER_TRANSPORT = "commonground.broker:Transport"
    CELERY_BROKER_TRANSPORT_OPTIONS = {
        "data_folder_in": str(HOME / "broker"),
        "data_folder_out": str(HOME / "broker"),
        "control_folder": str(HOME / "broker-control"),
        "polling_interval": 0.05,
    }
elif CELERY_BROKER_URL.startswith(("redis://", "rediss://")):
    CELERY_BROKER_TRANSPORT_OPTIONS = {
        "max_retries": 0,
        "socket_connect_timeout": 1,
        "socket_timeout": 5,
        "socket_keepalive": True,
        "socket_keepalive_options": {
            getattr(socket, "TCP_KEEPALIVE" if sys.platform == "darwin" else "TCP_KEEPIDLE"): PROBE_AFTER,
            socket.TCP_KEEPINTVL: PROBE_EVERY,
            socket.TCP_KEEPCNT: PROBES,
        },
    }
else:
    raise ImproperlyConfigured("CELERY_BROKER_URL must look like redis://HOST:PORT/0.")
warnings.filterwarnings("ignore", "You're running the worker with superuser")  # About pickle, which is not accepted.
# A message is only a hint. Its sender must not wait for a broker that is down, while a worker waits for ever.
CELERY_TASK_PUBLISH_RETRY = False
CELERY_BROKER_CONNECTION_MAX_RETRIES = None
CELERY_BROKER_CONNECTION_RETRY_ON_STARTUP = True
CELERY_WORKER_CANCEL_LONG_RUNNING_TASKS_ON_CONNECTION_LOSS = False
CELERY_WORKER_ENABLE_REMOTE_CONTROL = False
CELERY_TASK_IGNORE_RESULT = True
CELERY_TASK_DEFAULT_QUEUE = "analysis"
CELERY_TASK_ROUTES = {f"{package}.*": {"queue": "agents"} for package in ("calls.tasks", "sessions", "payments")}

AXES_LOCKOUT_PARAMETERS = "accounts.lockout.counted_by"
AXES_CLIENT_IP_CALLABLE = "accounts.lockout.client_address"
AXES_FAILURE_LIMIT = 5
AXES_COOLOFF_TIME = timedelta(minutes=15)
AXES_RESET_ON_SUCCESS = True
AXES_RESET_COOL_OFF_ON_FAILURE_DURING_LOCKOUT = False
AXES_LOCKOUT_TEMPLATE = "admin/governance/locked_out.html"
AXES_SENSITIVE_PARAMETERS = ["username", "ip_address", "code", "next"]  # The last may be an invitation's link.
AXES_DISABLE_ACCESS_LOG = True
AXES_ENABLE_ADMIN = False

LOGGING = {
    "version": 1,
    "disable_existing_loggers": False,
    "formatters": {"private": {"()": "commonground.logs.PrivateFormatter"}},
    "handlers": {"stderr": {"class": "logging.StreamHandler", "formatter": "private"}},
    "root": {"handlers": ["stderr"], "level": "WARNING"},
    "loggers": {
        "django": {"handlers": [], "level": "WARNING"},
        "django.request": {"level": "ERROR"},
        "uvicorn": {"handlers": [], "propagate": True, "level": "WARNING"},
        "uvicorn.access": {"handlers": [], "propagate": False},
        "psycopg.pool": {"level": "ERROR"},
    },
}
