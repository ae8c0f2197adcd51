"""Which Dataform repository builds a table, going by the runs that were logged."""

import re

from tablewatch.errors import BadInput
from tablewatch.names import split_name
from tablewatch_console.incidents.lookup import first_few
from tablewatch_detector.api import Runs, is_table

_LOCATION = re.compile(r"/locations/([a-z0-9-]+)/")
_HOW = "name one with --repository PROJECT/LOCATION/NAME"


def repository_of(node: str, runs: Runs, region: str | None) -> str:
    """That of a table or a pipeline, as PROJECT/LOCATION/NAME; raises BadInput if in doubt."""
    found = sorted(scope for scope in _scopes(node, runs) if split_name(scope)[1] == "dataform")
    if not found:
        raise BadInput(f"no logged run says which Dataform repository {node} belongs to; {_HOW}")
    if len(found) > 1:
        raise BadInput(f"{node} is built by {first_few(found)}; {_HOW}")
    project, _, name = split_name(found[0])
    # Only a failed run is stored with its location, in the link to it.
    links = (each.url or "" for each in runs.failures.values() if each.scope == found[0])
    locations = {region} if region else {at for url in links for at in _LOCATION.findall(url)}
    if len(locations) != 1:
        raise BadInput(f"{node} belongs to {name} in {project}; give its location with --region")
    return f"{project}/{locations.pop()}/{name}"


def _scopes(node: str, runs: Runs) -> set[str]:
    if not is_table(node):
        return {each.scope for each in runs.failures.values() if each.subject == node}
    failed = {
        each.scope
        for each in runs.failures.values()
        if node in each.tables or any(action.name == node for action in each.actions)
    }
    return failed | {scope for scope, action in runs.successes if action == node}
