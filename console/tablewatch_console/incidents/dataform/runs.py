"""Compiling a Dataform repository, invoking it once, and waiting for the end."""

import re
import time
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import timedelta
from typing import Any

from google.api_core import exceptions as api
from google.cloud import dataform_v1 as v1
from tenacity import (
    RetryCallState,
    Retrying,
    retry_if_exception,
    retry_if_not_result,
    stop_after_attempt,
    stop_after_delay,
    wait_exponential,
)

from tablewatch.budget import Budget
from tablewatch.clients.cloud import CLOUD_ERRORS, ErrorKind, explain, kind_of
from tablewatch.clients.dataform import Dataform, name_of
from tablewatch.errors import BadInput, TablewatchError, Unavailable
from tablewatch.text import cut, one_line
from tablewatch.times import describe_duration
from tablewatch_console.incidents.dataform.targets import check_tags, starting_points
from tablewatch_console.output import say, warn

RETRIES = 5
_FIRST_PAUSE, _LONGEST_PAUSE = 2.0, 60.0
_COMPILE_SECONDS, _CALL_SECONDS = 300.0, 60.0
_SEARCHES = 4
_REPOSITORY = re.compile(
    r"(?:projects/)?([\w.:-]+)/(?:locations/)?([a-z0-9-]+)/(?:repositories/)?([\w-]+)/?"
)
# A dropped connection is worded in several ways, so any 400 is taken for one unless it names a
# permanent cause.
_DROPPED = re.compile(r"connection|timed? ?out|be reached", re.IGNORECASE)
_PERMANENT = re.compile(
    r"resolve|not found|n[o']t (?:find|exist)|syntax|compilation error|authenticat|token|invalid",
    re.IGNORECASE,
)
_TOO_BIG = re.compile(r"compilation (?:timed out|exceeded)", re.IGNORECASE)
_NAMES = re.compile(r"""(?<!\w)(['"`])\S+?\1(?!\w)|\S+/\S+""")
_ENDED = ("SUCCEEDED", "FAILED", "CANCELLED")


class DoesNotCompile(TablewatchError):
    """The repository's code has errors, one to a line."""


@dataclass(frozen=True, slots=True, kw_only=True)
class InvocationRequest:
    """What to compile, and which of its actions to run. No tag or target means all."""

    repository: str
    git_commitish: str | None = None
    workspace: str | None = None
    release_config: str | None = None
    variables: Mapping[str, str] = field(default_factory=dict)
    tags: Sequence[str] = ()
    targets: Sequence[str] = ()
    dependencies: bool = False
    dependents: bool = False
    full_refresh: bool = False
    service_account: str | None = None
    timeout: timedelta = timedelta(hours=2)

    def __post_init__(self) -> None:
        if not _REPOSITORY.fullmatch(self.repository):
            raise BadInput(f"the repository {self.repository!r} is not PROJECT/LOCATION/NAME")
        if sum(map(bool, (self.git_commitish, self.workspace, self.release_config))) > 1:
            raise BadInput("give only one of --git-commitish, --workspace and --release-config")

    @property
    def parent(self) -> str:
        """The repository as the API names it."""
        return _REPOSITORY.sub(r"projects/\1/locations/\2/repositories/\3", self.repository)

    @property
    def code(self) -> str:
        """The workspace, release config or git ref that is compiled."""
        return self.workspace or self.release_config or self.git_commitish or "main"


@dataclass(frozen=True, slots=True)
class InvocationResult:
    """How an invocation ended."""

    state: str
    tally: str
    failures: Mapping[str, str]
    """Each failed action's error."""

    @property
    def succeeded(self) -> bool:
        """Whether every action that ran succeeded."""
        return self.state == "SUCCEEDED"


class DataformRunner(Dataform):
    """Runs Dataform with the user's own credentials, and prints its progress."""

    def __init__(self, sleep: Callable[[float], None] = time.sleep) -> None:
        self._sleep, self._progress = sleep, ""

    def compile(self, request: InvocationRequest) -> str:
        """The name of a new compilation result. A dropped git connection is tried again."""
        say(f"Compiling {request.code} of {request.parent}.")
        retrying = Retrying(
            retry=retry_if_exception(_is_transient),
            wait=wait_exponential(multiplier=_FIRST_PAUSE, max=_LONGEST_PAUSE),
            stop=stop_after_attempt(RETRIES + 1),
            before_sleep=_announce_retry,
            sleep=self._sleep,
            reraise=True,
        )
        try:
            result = retrying(
                lambda: self._client.create_compilation_result(
                    {
                        "parent": request.parent,
                        "compilation_result": self._what_to_compile(request),
                    },
                    retry=None,
                    timeout=_COMPILE_SECONDS,
                )
            )
        except api.BadRequest as error:
            message = explain(error)
            if _is_permanent(message):
                raise BadInput(f"Dataform cannot compile {request.code}: {message}") from error
            raise Unavailable(f"could not compile in {RETRIES + 1} tries: {message}") from error
        except CLOUD_ERRORS as error:
            raise _api_error(f"cannot compile {request.parent}", error) from error
        if result.compilation_errors:
            lines = (
                f"{each.path or '(project)'}: {each.message}" for each in result.compilation_errors
            )
            message = "\n".join(cut(one_line(line), 1000) for line in lines)
            raise DoesNotCompile(f"{request.code} does not compile, so nothing was run\n{message}")
        return result.name

    def invoke(self, request: InvocationRequest, compilation: str) -> str:
        """Start an invocation and return its name. The request is never repeated."""
        settings = v1.InvocationConfig(
            included_targets=self._targets(request, compilation),
            included_tags=request.tags,
            transitive_dependencies_included=request.dependencies,
            transitive_dependents_included=request.dependents,
            fully_refresh_incremental_tables_enabled=request.full_refresh,
            service_account=request.service_account,
        )
        invocation = v1.WorkflowInvocation(
            compilation_result=compilation, invocation_config=settings
        )
        try:
            name = self._client.create_workflow_invocation(
                {"parent": request.parent, "workflow_invocation": invocation},
                retry=None,
                timeout=_CALL_SECONDS,
            ).name
        except CLOUD_ERRORS as error:
            if isinstance(error, api.ClientError) and error.code not in (408, 499):
                raise _api_error("Dataform did not start it", error) from error
            warn(f"no reply to the request ({explain(error)}); looking for the invocation")
            name = self._find_invocation(request, compilation)
        say(f"Started {name}.")
        return name

    def wait(self, invocation: str, timeout: timedelta) -> InvocationResult:
        """Its result; raises Unavailable if it has not been seen to end in time."""
        polling = Retrying(
            retry=retry_if_not_result(bool),
            wait=wait_exponential(multiplier=0.5, max=10),
            stop=stop_after_delay(timeout),
            sleep=self._sleep,
            retry_error_callback=lambda _: None,
        )
        try:
            result = polling(self._poll, invocation)
        except KeyboardInterrupt:
            warn(f"{invocation} goes on; cancel it in Dataform if it should not")
            raise
        if result:
            return result
        raise Unavailable(
            f"gave up waiting after {describe_duration(timeout)}; {invocation} may still "
            "be running, so look at it before starting another"
        )

    def _poll(self, invocation: str) -> InvocationResult | None:
        """The result if it has ended. Until then, print its progress whenever that changes."""
        try:
            state = _state(self.invocation(invocation, Budget()))
            steps = self.invocation_actions(invocation, Budget())
        except Unavailable as error:
            if isinstance(error.__cause__, api.Forbidden | api.NotFound):
                raise Unavailable(f"{invocation} was started, but: {error}") from error
            progress = f"No news: {error}"
        else:
            counts = sorted(Counter(_state(step).lower() for step in steps).items())
            tally = ", ".join(f"{count:,} {word}" for word, count in counts) or "no actions"
            if state in _ENDED:
                failed = [step for step in steps if _state(step) == "FAILED"]
                errors = {name_of(s.target): one_line(s.failure_reason) for s in failed}
                return InvocationResult(state, tally, errors)
            progress = f"{state}: {tally}."
        if progress != self._progress:
            say(progress)
        self._progress = progress
        return None

    def _what_to_compile(self, request: InvocationRequest) -> v1.CompilationResult:
        result = v1.CompilationResult()
        if request.workspace:
            result.workspace = _resource_name(request.parent, "workspaces", request.workspace)
        elif request.release_config:
            result.release_config = _resource_name(
                request.parent, "releaseConfigs", request.release_config
            )
        else:
            result.git_commitish = request.code
        if request.release_config and request.variables:
            # Copy the release's settings, which decide the tables that are written: the API
            # does not promise to keep them when we pass variables.
            release = self._client.get_release_config(
                {"name": result.release_config}, timeout=_CALL_SECONDS
            )
            result.git_commitish = release.git_commitish
            result.code_compilation_config = release.code_compilation_config
        if request.variables:
            settings = v1.CodeCompilationConfig(result.code_compilation_config)
            settings.vars = {**settings.vars, **request.variables}
            result.code_compilation_config = settings
        return result

    def _targets(self, request: InvocationRequest, compilation: str) -> list[v1.Target]:
        """The targets as compiled. A mistyped one, or tag, is refused before anything runs."""
        if not request.targets and not request.tags:
            return []
        actions = self.compiled_actions(compilation, Budget())
        check_tags(request.tags, actions)
        return starting_points(
            request.targets, actions, request.dependents and not request.dependencies
        )

    def _find_invocation(self, request: InvocationRequest, compilation: str) -> str:
        """Find our invocation after a lost reply, by the compilation that only we have used."""
        # By its id alone: a reply may name the project by its number.
        own = "/" + compilation.rpartition("/")[2]
        listing = {"parent": request.parent, "order_by": "name desc"}

        def search() -> str | None:
            budget = Budget(_CALL_SECONDS)
            with suppress(Unavailable, *CLOUD_ERRORS):
                for each in self._client.list_workflow_invocations(listing, timeout=_CALL_SECONDS):
                    if each.compilation_result.endswith(own):
                        return str(each.name)
                    budget.timeout(1)  # Raises when time is up, before another page is asked for.
            return None

        retrying = Retrying(
            retry=retry_if_not_result(bool),
            wait=wait_exponential(multiplier=2),
            stop=stop_after_attempt(_SEARCHES),
            sleep=self._sleep,
            retry_error_callback=lambda _: None,
        )
        self._sleep(1.0)
        if name := retrying(search):
            return name
        raise Unavailable(
            f"found no invocation of {compilation}. It may have started all the same, so it was "
            "not asked for again: look at the repository's executions before you repeat this"
        )


def result_lines(result: InvocationResult) -> list[str]:
    """The result in lines: the state, then each failed action."""
    failures = (f"FAILED {name}: {cut(error, 2000)}" for name, error in result.failures.items())
    return [f"{result.state}: {result.tally}.", *failures]


def _is_transient(error: BaseException) -> bool:
    return isinstance(error, api.BadRequest) and not _is_permanent(explain(error))


def _announce_retry(state: RetryCallState) -> None:
    if state.outcome and (error := state.outcome.exception()):
        retry = f"retry {state.attempt_number} of {RETRIES} in {state.upcoming_sleep:g} s"
        warn(f"{explain(error).rstrip('.')}; {retry}")


def _is_permanent(message: str) -> bool:
    words = _NAMES.sub("", message)  # A branch may be called `fix-connection`.
    return bool(_TOO_BIG.search(words) or (_PERMANENT.search(words) and not _DROPPED.search(words)))


def _api_error(what: str, error: BaseException) -> TablewatchError:
    message = explain(error)
    if kind_of(error) is ErrorKind.DENIED:
        role = "iam.serviceAccountUser" if "actAs" in message else "dataform.editor"
        message = f"{message.rstrip('.')}; you need roles/{role}"
    kind = BadInput if isinstance(error, api.NotFound | api.BadRequest) else Unavailable
    return kind(f"{what}: {message}")


def _resource_name(parent: str, collection: str, name: str) -> str:
    return name if "/" in name else f"{parent}/{collection}/{name}"


def _state(resource: Any) -> str:
    return str(getattr(resource.state, "name", resource.state))
