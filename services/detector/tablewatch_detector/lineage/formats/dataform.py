"""A Dataform compiled graph, from `dataform compile --json` or the API's `:query`."""

from collections.abc import Iterator
from typing import Any

from pydantic import Field
from pydantic.alias_generators import to_camel

from tablewatch.errors import BadInput
from tablewatch.text import counted, cut, one_line
from tablewatch_detector.lineage.formats.declared import FileLineage
from tablewatch_detector.lineage.formats.documents import (
    COMPILED_GRAPH,
    ExternalModel,
    documents,
    tags_in,
    validated,
)
from tablewatch_detector.lineage.nodes import Link, links_between, node_of, sources_behind

_OF_TABLES = ("tables", "data_preparations")
_SECTIONS = (*_OF_TABLES, "operations", "assertions", "notebooks", "compilation_result_actions")


class _Target(ExternalModel):
    database: str = ""
    dataset: str = Field("", alias="schema")
    name: str


class _Body(ExternalModel):
    dependency_targets: tuple[_Target, ...] = ()
    has_output: bool = False
    tags: Any = None


class _Action(_Body):
    target: _Target
    relation: _Body | None = None
    operations: _Body | None = None
    assertion: _Body | None = None
    notebook: _Body | None = None
    data_preparation: _Body | None = None
    declaration: _Body | None = None


class _Project(ExternalModel):
    default_database: str = ""
    default_schema: str = ""


class _CompilationError(ExternalModel):
    message: str = ""


class _Errors(ExternalModel):
    compilation_errors: tuple[_CompilationError, ...] = ()


class _Graph(ExternalModel):
    tables: tuple[Any, ...] = ()
    operations: tuple[Any, ...] = ()
    assertions: tuple[Any, ...] = ()
    notebooks: tuple[Any, ...] = ()
    data_preparations: tuple[Any, ...] = ()
    compilation_result_actions: tuple[Any, ...] = ()
    project_config: _Project = _Project()
    graph_errors: _Errors = _Errors()
    next_page_token: str = ""


def parse_compiled_graph(content: bytes, where: str) -> FileLineage:
    """The links and tags of a graph, or of the API's pages, less any action that cannot be read.

    Raises BadInput if it is not whole, or if no action can be read.
    """
    pages = [validated(_Graph, page, where) for page in documents(content, where, COMPILED_GRAPH)]
    if pages[-1].next_page_token:
        raise BadInput(f"{where} is only part of a compiled graph: it ends with a nextPageToken")
    parents: dict[str, list[str]] = {}
    tableless, tags, unread = set(), {}, []
    for page in pages:
        if errors := page.graph_errors.compilation_errors:
            raise BadInput(
                f"{where} is a graph that failed to compile, with {counted(len(errors), 'error')}: "
                + cut(one_line(errors[0].message), 300)
            )
        for section, index, given in _actions(page):
            try:
                action = validated(_Action, given, where, to_camel(section), str(index))
                body, builds = _body(action, section)
                name, *inputs = (
                    _name(target, page.project_config, where)
                    for target in (action.target, *body.dependency_targets)
                )
            except BadInput as error:
                unread.append(error)
                continue
            parents[name] = inputs
            if not builds:
                tableless.add(name)
            elif found := tags_in(body.tags):
                tags[node_of(name)] = found
    if unread and not parents:
        raise unread[0]
    pairs: list[Link] = [
        (source, name)
        for name in parents.keys() - tableless
        for source in sources_behind(parents[name], parents, tableless.__contains__)
    ]
    warnings = tuple(f"{error}; that action is left out" for error in unread)
    return FileLineage(links_between(pairs), tags=tags, warnings=warnings)


def _actions(page: _Graph) -> Iterator[tuple[str, int, Any]]:
    """Each action as it was given, after its section and its index there."""
    for section in _SECTIONS:
        yield from ((section, *each) for each in enumerate(getattr(page, section)))


def _body(action: _Action, section: str) -> tuple[_Body, bool]:
    """Its details, which the API nests by kind, and whether it builds a table that people use."""
    if section in _OF_TABLES:
        return action, True
    if body := action.relation or action.data_preparation:
        return body, True
    if body := action.operations or action.assertion or action.notebook:
        return body, body.has_output
    return action, action.has_output or action.declaration is not None


def _name(target: _Target, project: _Project, where: str) -> str:
    database = target.database or project.default_database
    if not database:
        raise BadInput(f"{where}: {target.name!r} has no `database`, and there is no default one")
    return f"{database}.{target.dataset or project.default_schema}.{target.name}"
