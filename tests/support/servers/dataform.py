"""As much of Dataform's REST API as compiling, invoking and reading the results needs."""

import itertools
from datetime import UTC, datetime

import pytest
from flask import Flask, request

from tablewatch_sandbox.serving import serve

_STATUS = {400: "INVALID_ARGUMENT", 403: "PERMISSION_DENIED", 404: "NOT_FOUND", 503: "UNAVAILABLE"}
_ACTIONS = {
    "compilationResults": "compilationResultActions",
    "workflowInvocations": "workflowInvocationActions",
}
_LISTED = ("repositories", "releaseConfigs", "workflowConfigs")
_LOCATIONS = ("asia-east1", "europe-west1", "europe-west4", "us-central1", "us-east1")
_SOURCES = {
    "compilationResults": {"gitCommitish", "workspace", "releaseConfig"},
    "workflowInvocations": {"compilationResult", "workflowConfig"},
}


@pytest.fixture
def dataform(monkeypatch):
    """A FakeDataform that the real client reaches through DATAFORM_EMULATOR_HOST."""
    fake = FakeDataform()
    with serve(fake.app) as url:
        monkeypatch.setenv("DATAFORM_EMULATOR_HOST", url)
        yield fake


def target(table):
    """`project.dataset.table` as the API spells it."""
    return dict(zip(("database", "schema", "name"), table.rsplit(".", 2), strict=True))


class FakeDataform:
    """Repositories, their configs, and compilation results and invocations in any repository.

    `put` adds one. What a POST creates gets the fields and actions in `created[collection]`; a
    list under `states` there is gone through one GET at a time. `requests` lists every call,
    and `on_run` is called for each invocation.
    """

    def __init__(self):
        self.page_size = 2
        self.enabled = True
        self.requests = []
        self.created = {
            "compilationResults": {},
            "workflowInvocations": {"states": ["RUNNING", "SUCCEEDED"]},
        }
        self.on_run = lambda: None
        self._resources = {}
        self._faults = []
        self._ids = itertools.count(1)
        self.app = Flask(__name__)
        self.app.route("/v1/<path:name>", methods=["GET", "POST"])(self._answer)

    def put(self, name, actions=(), states=(), **fields):
        """Add a resource under its full name, with fields as the API spells them."""
        self._resources[name] = {"name": name, **fields}, list(actions), list(states)

    def fail(self, status, path="", times=None, message=None, applied=False):
        """Answer with `status` where the path holds `path`, so many times or for good.

        With `applied`, a POST takes effect all the same, as when only its reply is lost.
        """
        self._faults.append([status, path, times, message, applied])

    def builds(self, *tables, tags=(), failing=None):
        """Have the code build these tables, and runs fail with the errors in `failing`."""
        failing = failing or {}
        self.created["compilationResults"] = {
            "actions": [{"target": target(t), "relation": {"tags": list(tags)}} for t in tables]
        }
        failed = {t: {"state": "FAILED", "failureReason": why} for t, why in failing.items()}
        self.created["workflowInvocations"] = {
            "states": ["FAILED" if failing else "SUCCEEDED"],
            "actions": [
                {"target": target(t), "state": "SUCCEEDED"} | failed.get(t, {}) for t in tables
            ],
        }

    def posted(self, collection):
        """The body of each POST to a collection."""
        posts = (each for each in self.requests if each[0] == "POST")
        return [body for _, name, body in posts if name.endswith(collection)]

    def _answer(self, name):
        body = request.get_json(silent=True, force=True)
        self.requests.append((request.method, name, body))
        if not self.enabled:
            return _disabled(name.split("/")[1])
        for fault in self._faults:
            status, path, times, message, applied = fault
            if path in name and times != 0:
                fault[2] = times and times - 1
                if applied:
                    self._create(name, body)
                usual = f"Permission denied on {name}" if status == 403 else "Failed"
                return _error(status, message or usual)
        if request.method == "POST":
            return self._create(name, body or {})
        if name.endswith("/workflowInvocations"):
            found = [each[0] for key, each in self._resources.items() if key.startswith(name)]
            return {"workflowInvocations": found}
        collection = name.rpartition("/")[2]
        if collection == "locations":
            found = [{"name": f"{name}/{each}", "locationId": each} for each in _LOCATIONS]
            return self._page(collection, found)
        if collection in _LISTED:
            found = [v[0] for key, v in self._resources.items() if key.rpartition("/")[0] == name]
            return self._page(collection, found)
        resource = name.removesuffix(":query")
        if resource not in self._resources:
            return _error(404, f"Resource '{resource}' was not found")
        fields, actions, states = self._resources[resource]
        if resource == name:
            if states:
                fields["state"] = states.pop(0)
            return fields
        return self._page(_ACTIONS[resource.split("/")[-2]], actions)

    def _page(self, key, items):
        start = request.args.get("pageToken", 0, int)
        end = start + min(self.page_size, request.args.get("pageSize", 0, int) or self.page_size)
        page = {key: items[start:end]} if items else {}
        return page | ({"nextPageToken": str(end)} if end < len(items) else {})

    def _create(self, parent, body):
        collection = parent.rpartition("/")[2]
        if collection not in _SOURCES:
            return _error(404, f"No such collection: {collection}")
        if len(_SOURCES[collection] & body.keys()) != 1:
            return _error(400, f"Give one of {', '.join(sorted(_SOURCES[collection]))}")
        name = f"{parent}/{next(self._ids)}"
        if collection == "workflowInvocations":
            own = {"state": "RUNNING"}
        else:
            own = {"createTime": f"{datetime.now(UTC):%Y-%m-%dT%H:%M:%SZ}"}
        self.put(name, **(body | own | self.created[collection]))
        if collection == "workflowInvocations":
            self.on_run()
        return self._resources[name][0]


def _disabled(project):
    body, code = _error(403, f"Dataform API has not been used in project {project} before")
    info = {"@type": "type.googleapis.com/google.rpc.ErrorInfo", "reason": "SERVICE_DISABLED"}
    body["error"]["details"] = [info | {"domain": "googleapis.com"}]
    return body, code


def _error(code, message):
    status = _STATUS.get(code, "INTERNAL")
    return {"error": {"code": code, "message": message, "status": status}}, code
