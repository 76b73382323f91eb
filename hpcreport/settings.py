"""Django's settings, from the variables that docs/reference/settings.md lists."""

import os
import secrets
from datetime import timedelta
from pathlib import Path
from urllib.parse import urlsplit

import django_stubs_ext
from celery.schedules import crontab
from django.core.exceptions import ImproperlyConfigured

from hpcreport import environment
from hpcreport.environment import setting

# Lets annotations such as ModelAdmin[Run] be evaluated.
django_stubs_ext.monkeypatch()
# polars' allocator reads this as it is imported. With one arena, each thread reuses what another has freed.
os.environ.setdefault("_RJEM_MALLOC_CONF", "narenas:1")

DATA_DIR = environment.data_dir()
SECRET_KEY = setting("SECRET_KEY") or environment.remembered(
    DATA_DIR / "secret-key", lambda: secrets.token_urlsafe(50)
)
DATABASES = {"default": environment.database(DATA_DIR)}
DEFAULT_AUTO_FIELD = "django.db.models.AutoField"
TIME_ZONE = environment.time_zone(DATA_DIR)
USE_I18N = False
FORMAT_MODULE_PATH = "hpcreport.formats"
MEDIA_ROOT = Path(setting("FILES_DIR") or DATA_DIR / "files")

INSTALLED_APPS = [
    "accounting",
    "scheduler",
    "accounting.apps.AdminConfig",
    "django.contrib.auth",
    "django.contrib.contenttypes",
    "django.contrib.humanize",
    "django.contrib.messages",
    "django.contrib.sessions",
    "django.contrib.staticfiles",
    "axes",
    "django_filters",
    "drf_spectacular",
    "drf_spectacular_sidecar",
    "knox",
    "rangefilter",
    "rest_framework",
    "simple_history",
]
MIDDLEWARE = [
    "django.middleware.security.SecurityMiddleware",
    "accounting.operating.busy.limit_uploads",
    "whitenoise.middleware.WhiteNoiseMiddleware",
    "accounting.operating.busy.BusyMiddleware",
    "accounting.operating.readiness.refuse_until_ready",
    "django.contrib.sessions.middleware.SessionMiddleware",
    "django.middleware.common.CommonMiddleware",
    "django.middleware.csrf.CsrfViewMiddleware",
    "django.contrib.auth.middleware.AuthenticationMiddleware",
    "accounting.access.sessions.end_lapsed",
    "accounting.access.proxy.single_sign_on",
    "django.contrib.messages.middleware.MessageMiddleware",
    "django.middleware.clickjacking.XFrameOptionsMiddleware",
    "simple_history.middleware.HistoryRequestMiddleware",
    "axes.middleware.AxesMiddleware",
]
ROOT_URLCONF = "hpcreport.urls"
WSGI_APPLICATION = "hpcreport.wsgi.application"

# The wheel carries the templates inside this package; a checkout has them beside it.
_PACKAGE = Path(__file__).parent
_TEMPLATES = _PACKAGE / "templates" if (_PACKAGE / "templates").is_dir() else _PACKAGE.parent / "templates"
TEMPLATES = [
    {
        "BACKEND": "django.template.backends.django.DjangoTemplates",
        "DIRS": [_TEMPLATES],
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
STATIC_URL = "/static/"
# Static files are served from where they are installed, so there is no `collectstatic` step.
WHITENOISE_USE_FINDERS = True

PUBLIC_URL = setting("PUBLIC_URL").rstrip("/")
_public = urlsplit(PUBLIC_URL)
ALLOWED_HOSTS = ["localhost", "127.0.0.1", "[::1]", *setting("ALLOWED_HOSTS").replace(",", " ").split()]
if PUBLIC_URL:
    if _public.scheme not in ("http", "https") or not _public.hostname or _public.path:
        raise ImproperlyConfigured(
            "HPCREPORT_PUBLIC_URL must look like https://usage.example.org, with no path."
        )
    ALLOWED_HOSTS.append(_public.hostname)
    CSRF_TRUSTED_ORIGINS = [f"{_public.scheme}://{_public.netloc}"]
if _public.scheme == "https":
    SECURE_SSL_REDIRECT = SESSION_COOKIE_SECURE = CSRF_COOKIE_SECURE = True
    SECURE_PROXY_SSL_HEADER = ("HTTP_X_FORWARDED_PROTO", "https")
    SECURE_HSTS_SECONDS = 365 * 86400
    # A load balancer asks the server itself, past the proxy.
    SECURE_REDIRECT_EXEMPT = ["^health/$"]
    # HSTS for subdomains, and preloading, bind the whole domain. That is not one site's choice.
    SILENCED_SYSTEM_CHECKS = ["security.W005", "security.W021"]
AUTH_PASSWORD_VALIDATORS = [
    {"NAME": f"django.contrib.auth.password_validation.{name}Validator"}
    for name in ("UserAttributeSimilarity", "MinimumLength", "CommonPassword", "NumericPassword")
]

AUTHENTICATION_BACKENDS = [
    "axes.backends.AxesStandaloneBackend",
    "accounting.access.backends.ConfiningBackend",
]
LDAP, OIDC, DIRECTORY_ROLES = environment.ldap(), environment.openid(), environment.directory_roles()
if LDAP:
    AUTHENTICATION_BACKENDS.append("accounting.access.ldap.LdapBackend")
TRUSTED_PROXIES = environment.trusted_proxies()
PROXY_SECRET = setting("PROXY_SECRET")
SSO_HEADER = environment.sso_header()
# By the pair, so that nobody can lock out a colleague elsewhere, or everyone on a login node.
AXES_LOCKOUT_PARAMETERS = [["username", "ip_address"]]
AXES_CLIENT_IP_CALLABLE = "accounting.access.proxy.client_address"
AXES_USERNAME_CALLABLE = "accounting.access.logins.counted_name"
AXES_FAILURE_LIMIT = 5
AXES_COOLOFF_TIME = timedelta(minutes=15)
AXES_RESET_ON_SUCCESS = AXES_DISABLE_ACCESS_LOG = True
AXES_RESET_COOL_OFF_ON_FAILURE_DURING_LOCKOUT = False
AXES_HANDLER = "accounting.access.logins.LoginCounter"
# An import holds SQLite's only write lock, and people must still be able to sign in.
if DATABASES["default"]["ENGINE"].endswith("sqlite3"):
    SESSION_ENGINE, SESSION_FILE_PATH = "django.contrib.sessions.backends.file", DATA_DIR / "sessions"
    SESSION_FILE_PATH.mkdir(mode=0o700, exist_ok=True)

LOGIN_URL = "admin:login"
LOGIN_REDIRECT_URL = "admin:index"

REST_FRAMEWORK = {
    "DEFAULT_AUTHENTICATION_CLASSES": [
        "accounting.api.authentication.TokenAuthentication",
        "rest_framework.authentication.SessionAuthentication",
    ],
    "DEFAULT_PERMISSION_CLASSES": ["rest_framework.permissions.IsAdminUser"],
    "DEFAULT_PARSER_CLASSES": [
        "accounting.api.parsing.JsonParser",
        "rest_framework.parsers.FormParser",
        "rest_framework.parsers.MultiPartParser",
    ],
    "DEFAULT_RENDERER_CLASSES": ["rest_framework.renderers.JSONRenderer"],
    "DEFAULT_SCHEMA_CLASS": "drf_spectacular.openapi.AutoSchema",
    "DEFAULT_THROTTLE_CLASSES": ["accounting.api.authentication.RateLimit"],
    # `format` is a parameter like any other, so that a wrong one is a 400 and not a 404.
    "URL_FORMAT_OVERRIDE": None,
}
API_RATE = environment.whole_number("API_RATE", 600, most=10**9)
CACHES: dict[str, dict[str, object]] = {
    # This one counts API calls. Without Redis, each process has its own.
    "default": {"BACKEND": "django.core.cache.backends.locmem.LocMemCache"},
    # Keys change with the data and the code, so entries only ever go unused. The folder can be deleted.
    "results": {
        "BACKEND": "accounting.common.results.Results",
        "LOCATION": DATA_DIR / "cache",
        "TIMEOUT": 30 * 86400,
        "OPTIONS": {"MAX_ENTRIES": 2000},
    },
}
if setting("BROKER_URL").startswith(("redis://", "rediss://", "redis+socket://")):
    CACHES["default"] = {
        "BACKEND": "django.core.cache.backends.redis.RedisCache",
        "LOCATION": setting("BROKER_URL").replace("redis+socket:", "unix:").replace("virtual_host=", "db="),
        "KEY_PREFIX": "hpcreport",
        "OPTIONS": {"socket_connect_timeout": 1, "socket_timeout": 1},
    }
KNOX_TOKEN_MODEL = "knox.AuthToken"
LONGEST_TOKEN_DAYS = 3650
TOKEN_DAYS = environment.whole_number("TOKEN_DAYS", 365, most=LONGEST_TOKEN_DAYS)
SPECTACULAR_SETTINGS = {
    "TITLE": "hpcreport",
    "VERSION": "1",
    "SCHEMA_PATH_PREFIX": "/api/v1/",
    "COMPONENT_SPLIT_REQUEST": True,
    "ENUM_NAME_OVERRIDES": {"FeePerEnum": "accounting.billing.models.fees.Every"},
    "SERVE_INCLUDE_SCHEMA": False,
    "SERVE_PERMISSIONS": ["rest_framework.permissions.IsAuthenticated"],
    "SWAGGER_UI_SETTINGS": {"deepLinking": True, "filter": True},
    # Clusters are often offline.
    "SWAGGER_UI_DIST": "SIDECAR",
    "SWAGGER_UI_FAVICON_HREF": "SIDECAR",
}

CELERY_BROKER_URL = setting("BROKER_URL", "memory://localhost")
CELERY_TASK_ALWAYS_EAGER = not setting("BROKER_URL")
CELERY_TASK_IGNORE_RESULT = True
# Tasks can run twice without harm, so a task whose worker died is delivered again.
CELERY_TASK_ACKS_LATE = CELERY_TASK_REJECT_ON_WORKER_LOST = True
CELERY_WORKER_PREFETCH_MULTIPLIER = 1
CELERY_BEAT_SCHEDULE = {
    # Ticks that no worker took are dropped: the next one finds the same sources due.
    "collect": {"task": "accounting.tasks.start_due_sources", "schedule": 60, "options": {"expires": 300}},
    "imports": {"task": "accounting.tasks.queue_lost_imports", "schedule": 300, "options": {"expires": 300}},
    "weights": {"task": "accounting.tasks.follow_weights", "schedule": 300, "options": {"expires": 300}},
    "limits": {"task": "accounting.tasks.update_slurm_limits", "schedule": 300, "options": {"expires": 300}},
    "budgets": {"task": "accounting.tasks.send_budget_alerts", "schedule": crontab(minute=15)},
    "reports": {"task": "accounting.tasks.send_scheduled_reports", "schedule": crontab(minute=45)},
    "upkeep": {"task": "accounting.tasks.upkeep", "schedule": crontab(minute=35)},
    "prune": {"task": "accounting.tasks.prune_plans", "schedule": crontab(hour=3, minute=30)},
}
CELERY_BEAT_SCHEDULE_FILENAME = str(DATA_DIR / "beat-schedule")

_mail = environment.mail_server()
EMAIL_HOST, EMAIL_PORT = _mail["EMAIL_HOST"], _mail["EMAIL_PORT"]
EMAIL_HOST_USER, EMAIL_HOST_PASSWORD = _mail["EMAIL_HOST_USER"], _mail["EMAIL_HOST_PASSWORD"]
EMAIL_USE_TLS, EMAIL_USE_SSL = _mail.get("EMAIL_USE_TLS", False), _mail.get("EMAIL_USE_SSL", False)
EMAIL_TIMEOUT = 30
DEFAULT_FROM_EMAIL = setting("EMAIL_FROM")

CURRENCY = environment.currency()
FISCAL_YEAR_FIRST_MONTH = environment.whole_number("FISCAL_YEAR_FIRST_MONTH", 1, most=12)
PLAN_HISTORY_DAYS = environment.whole_number("PLAN_HISTORY_DAYS", 180, most=36500)
GATE_DIR = environment.full_path("GATE_DIR", "/var/lib/hpcreport-gate")
SOURCE_PROGRAMS = environment.listed("SOURCE_PROGRAMS", r"/.+", "/usr/bin/sacct")
SOURCE_FOLDERS = environment.listed("SOURCE_FOLDERS", r"/.*", "/opt/sge/default/common")
SOURCE_HOSTS = [
    host.lower() for host in environment.listed("SOURCE_HOSTS", r"[^/\s]+:\d+", "slurm.example.org:6820")
]
SOURCE_SECONDS = environment.whole_number("SOURCE_SECONDS", 600, most=86400)

# Without DEBUG, Django would only e-mail its errors.
LOGGING = {
    "version": 1,
    "disable_existing_loggers": False,
    "handlers": {"stderr": {"class": "logging.StreamHandler"}},
    "root": {"handlers": ["stderr"], "level": "WARNING"},
}
