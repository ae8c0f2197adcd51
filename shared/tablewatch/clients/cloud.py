"""Google's credentials, and its errors: their kind, and one line that says what to do."""

import re
from collections.abc import Mapping
from enum import Enum, auto
from functools import cache
from typing import Any

import google.auth
import requests
from google.api_core import exceptions as api
from google.auth import exceptions as auth
from google.auth.credentials import Credentials

from tablewatch.errors import Unavailable
from tablewatch.text import cut, one_line

# Everything that a call to Google raises when the fault is not in our code.
CLOUD_ERRORS = (
    api.GoogleAPIError,
    auth.GoogleAuthError,
    requests.RequestException,
    ConnectionError,
    TimeoutError,
)

_LOGIN = "gcloud auth application-default login"
_LOG_IN = f"run `{_LOGIN}`, or set GOOGLE_APPLICATION_CREDENTIALS"
_ROLES = {
    "bigquery.jobs.create": "roles/bigquery.jobUser",
    "bigquery.jobs.listAll": "roles/bigquery.resourceViewer",
    "bigquery.tables.getData": "roles/bigquery.dataViewer",
    "bigquery.tables.get": "roles/bigquery.metadataViewer",
    "bigquery.tables.list": "roles/bigquery.metadataViewer",
    "bigquery.datasets.get": "roles/bigquery.metadataViewer",
    "bigquery.routines.list": "roles/bigquery.metadataViewer",
    "bigquery.datasets.create": "roles/bigquery.dataEditor",
    "bigquery.tables.create": "roles/bigquery.dataEditor",
    "bigquery.tables.update": "roles/bigquery.dataEditor",
    "bigquery.tables.updateData": "roles/bigquery.dataEditor",
    "storage.objects.get": "roles/storage.objectViewer",
    "storage.objects.list": "roles/storage.objectViewer",
}
CLOUD_SCOPE = "https://www.googleapis.com/auth/cloud-platform"
DRIVE_SCOPE = "https://www.googleapis.com/auth/drive.readonly"


class ErrorKind(Enum):
    """Why a call to Google failed. The HTTP status does not say: 400 and 403 each cover several."""

    TRANSIENT = auto()
    RATE_LIMIT = auto()
    QUOTA = auto()
    TIMEOUT = auto()
    OVER_CAP = auto()
    DENIED = auto()
    CREDENTIALS = auto()
    NO_SCOPE = auto()
    NO_QUOTA_PROJECT = auto()
    NO_BILLING = auto()
    API_DISABLED = auto()
    NOT_FOUND = auto()
    INVALID = auto()
    OTHER = auto()


# BigQuery's reasons are in camel case, and those of google.rpc.ErrorInfo in capitals.
_REASONS = {
    ErrorKind.TRANSIENT: "backendError internalError badGateway jobBackendError jobInternalError "
    "tableUnavailable",
    ErrorKind.RATE_LIMIT: "rateLimitExceeded jobRateLimitExceeded RATE_LIMIT_EXCEEDED",
    ErrorKind.QUOTA: "quotaExceeded RESOURCE_QUOTA_EXCEEDED",
    ErrorKind.TIMEOUT: "timeout stopped",
    ErrorKind.OVER_CAP: "bytesBilledLimitExceeded",
    ErrorKind.DENIED: "accessDenied IAM_PERMISSION_DENIED",
    ErrorKind.NO_SCOPE: "ACCESS_TOKEN_SCOPE_INSUFFICIENT",
    ErrorKind.NO_QUOTA_PROJECT: "USER_PROJECT_DENIED",
    ErrorKind.NO_BILLING: "billingNotEnabled BILLING_DISABLED",
    ErrorKind.API_DISABLED: "accessNotConfigured SERVICE_DISABLED",
    ErrorKind.OTHER: "blocked policyViolation responseTooLarge SECURITY_POLICY_VIOLATED",
}
_KIND_BY_REASON = {reason: kind for kind, names in _REASONS.items() for reason in names.split()}
# These share their reason with other errors, or come with none, so only the words tell them apart.
_KIND_BY_WORDS = {
    "requires a quota project": ErrorKind.NO_QUOTA_PROJECT,
    "Drive credentials": ErrorKind.NO_SCOPE,
    "Google Drive scope": ErrorKind.NO_SCOPE,
    "has not been used in project": ErrorKind.API_DISABLED,
    "has not enabled BigQuery": ErrorKind.API_DISABLED,
}
# For errors without a listed reason; the first match counts.
_KIND_BY_CLASS = (
    (auth.DefaultCredentialsError | auth.RefreshError | api.Unauthorized, ErrorKind.CREDENTIALS),
    (requests.Timeout | TimeoutError | api.DeadlineExceeded, ErrorKind.TIMEOUT),
    (requests.ConnectionError | ConnectionError | auth.TransportError, ErrorKind.TRANSIENT),
    (api.ServerError, ErrorKind.TRANSIENT),
    (api.TooManyRequests, ErrorKind.RATE_LIMIT),
    (api.Forbidden, ErrorKind.DENIED),
    (api.NotFound, ErrorKind.NOT_FOUND),
    (api.BadRequest, ErrorKind.INVALID),
)


@cache
def credentials(*more_scopes: str) -> Credentials:
    """The application's default credentials; raises Unavailable when there are none."""
    try:
        found, _ = google.auth.default(scopes=[CLOUD_SCOPE, *more_scopes])
    except auth.DefaultCredentialsError as error:
        raise Unavailable(explain(error)) from error
    return found


def reasons(error: BaseException) -> list[str]:
    """Google's reason codes for an error, the most exact first."""
    error = _last_attempt(error)
    if not isinstance(error, api.GoogleAPICallError):
        return []
    found = (_field(each, "reason") for each in (*error.details, *error.errors[:1]))
    return [reason for reason in found if isinstance(reason, str) and reason]


def kind_of(error: BaseException) -> ErrorKind:
    """The kind of an error from any of Google's clients."""
    error, codes = _last_attempt(error), reasons(error)
    # The message of a failed query can quote a row, which may hold any words.
    if isinstance(error, api.ClientError) and "invalidQuery" not in codes:
        for words, kind in _KIND_BY_WORDS.items():
            if words in str(error):
                return kind
    for code in codes:
        if code in _KIND_BY_REASON:
            return _KIND_BY_REASON[code]
    matches = (kind for classes, kind in _KIND_BY_CLASS if isinstance(error, classes))
    return next(matches, ErrorKind.OTHER)


def explain(error: BaseException) -> str:
    """What went wrong in a call to Google and, where we can tell, how to fix it."""
    error = _last_attempt(error)
    if isinstance(error, auth.DefaultCredentialsError):
        detail = "" if "were not found" in str(error) else f" ({_server_message(error)})"
        return f"no Google Cloud credentials{detail}: {_LOG_IN}"
    if isinstance(error, requests.Timeout | TimeoutError):
        return "no answer in time"
    if isinstance(error, requests.ConnectionError | ConnectionError | auth.TransportError):
        host = re.search(r"host='([^']+)', port=(\d+)", str(error))
        return f"no connection to {host[1]}:{host[2]}" if host else "the connection was lost"
    message = _server_message(error)
    match kind_of(error):
        case ErrorKind.CREDENTIALS:
            return f"Google Cloud refused the credentials: {_LOG_IN}"
        case ErrorKind.NO_QUOTA_PROJECT:
            return (
                "the credentials need a quota project on which you have "
                f"roles/serviceusage.serviceUsageConsumer: run `{fix_command(error)}`"
            )
        case ErrorKind.NO_SCOPE if "Drive" in message:
            return (
                "BigQuery may not read the table's file in Google Drive: share the file with the "
                "account that Tablewatch runs as; with your own account, "
                f"run `{fix_command(error)}`"
            )
        case ErrorKind.NO_SCOPE:
            return f"the credentials lack the scope {CLOUD_SCOPE}: add it to the VM, or {_LOG_IN}"
        case ErrorKind.API_DISABLED:
            return f"the API {_disabled_api(error)[0]} is disabled: run `{fix_command(error)}`"
        case ErrorKind.DENIED if role := missing_role(error):
            return f"{message.rstrip('.')}; grant {role}"
    return message


def missing_role(error: BaseException) -> str | None:
    """The role that has the permission which Google's message names, if it is one we know."""
    named = re.findall(r"\b(?:bigquery|storage)\.\w+\.\w+", _server_message(_last_attempt(error)))
    return next((_ROLES[permission] for permission in named if permission in _ROLES), None)


def may_not_run_jobs(error: BaseException) -> bool:
    """Whether a query was refused for want of the right to run jobs, which only its text says."""
    return "bigquery.jobs.create" in str(error)


def fix_command(error: BaseException) -> str:
    """The gcloud command that fixes an error, or the cause of an Unavailable; "" if none does."""
    while isinstance(error, Unavailable) and error.__cause__:
        error = error.__cause__
    error = _last_attempt(error)
    match kind_of(error):
        case ErrorKind.NO_SCOPE if "Drive" in _server_message(error):
            return f"{_LOGIN} --scopes={CLOUD_SCOPE},{DRIVE_SCOPE}"
        case ErrorKind.CREDENTIALS | ErrorKind.NO_SCOPE:
            return _LOGIN
        case ErrorKind.NO_QUOTA_PROJECT:
            return "gcloud auth application-default set-quota-project PROJECT"
        case ErrorKind.API_DISABLED:
            name, project = _disabled_api(error)
            return f"gcloud services enable {name}" + (f" --project {project}" if project else "")
    return ""


def _disabled_api(error: BaseException) -> tuple[str, str]:
    """The API's name, and the project in which it is disabled, if the error says."""
    message = _server_message(error)
    stated = (_field(each, "metadata") for each in getattr(error, "details", ()))
    facts: Mapping[str, str] = next(filter(None, stated), {})
    service = re.search(r"apis/api/([a-z]+\.googleapis\.com)", message)
    name = facts.get("service") or (service[1] if service else "bigquery.googleapis.com")
    named = re.search(r"project ([a-z0-9][a-z0-9:.-]*[a-z0-9])", message)
    return name, named[1] if named else facts.get("consumer", "").removeprefix("projects/")


def _last_attempt(error: BaseException) -> BaseException:
    return error.cause if isinstance(error, api.RetryError) and error.cause else error


def _field(detail: object, name: str) -> Any:
    """A field of an error's detail, which is a dict over REST and a message over gRPC."""
    return detail.get(name) if isinstance(detail, dict) else getattr(detail, name, None)


def _server_message(error: BaseException) -> str:
    """The server's message, without the request's URL and the job's id that the client adds."""
    details = getattr(error, "errors", None) or [None]
    message = details[0].get("message") if isinstance(details[0], dict) else None
    text = str(message or getattr(error, "message", None) or error or type(error).__name__)
    text = re.sub(r"^[A-Z]+ https?://\S+: ", "", text.split("\n\nLocation:")[0])
    return cut(one_line(text), 600)
