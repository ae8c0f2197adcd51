"""What a manifest adds to a run's results: each test's table and kind, and what still exists."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from contextlib import suppress
from datetime import datetime
from typing import Any

from pydantic import Field, ValidationError

from tablewatch_detector.lineage import Graph
from tablewatch_detector.lineage.formats.dbt import DbtNode
from tablewatch_detector.lineage.formats.documents import (
    MANIFEST,
    ExternalModel,
    dbt_document,
    validated,
)
from tablewatch_detector.lineage.formats.openlineage import Moment
from tablewatch_detector.lineage.nodes import sources_behind
from tablewatch_detector.pipelines.outcomes import ProjectListing, dataset_of

_NEWEST_SCHEMA = 20  # Fusion gave v12 this number.


class GenericTest(ExternalModel):
    """A generic test's name, such as `unique`, and its arguments."""

    name: str = ""
    arguments: dict[str, Any] = Field(default_factory=dict, alias="kwargs")


class ManifestNode(DbtNode):
    """A node, with what only a test has."""

    column_name: str | None = None
    test_metadata: GenericTest = GenericTest()
    compiled_code: str | None = None


class _ManifestMetadata(ExternalModel):
    generated_at: Moment | None = None
    invocation_id: str | None = None
    project_name: str | None = None


class _ManifestFile(ExternalModel):
    metadata: _ManifestMetadata
    nodes: dict[str, Any]
    sources: dict[str, Any] = Field(default_factory=dict)
    unit_tests: dict[str, Any] = Field(default_factory=dict)
    parent_map: dict[str, tuple[str, ...]] = Field(default_factory=dict)


class DbtProject:
    """One manifest: a dbt project as it was compiled for one target."""

    def __init__(self, content: bytes, where: str) -> None:
        """Raises BadInput if the content is not a manifest."""
        file = validated(
            _ManifestFile, dbt_document(content, where, MANIFEST, _NEWEST_SCHEMA), where
        )
        given = {**file.nodes, **file.sources, **file.unit_tests}
        self.name, self.invocation_id = file.metadata.project_name, file.metadata.invocation_id
        self._generated_at = file.metadata.generated_at
        self.nodes = dict.fromkeys(given, ManifestNode())
        for key, node in given.items():
            with suppress(ValidationError):  # A node that cannot be read still exists.
                self.nodes[key] = ManifestNode.model_validate(node)
        self._parents = {
            key: (*node.depends_on.nodes, *file.parent_map.get(key, ()))
            for key, node in self.nodes.items()
        }
        self._graph = Graph((up, key) for key, parents in self._parents.items() for up in parents)
        self.tables = {key: t for key, node in self.nodes.items() if (t := node.table(key))}
        """By unique ID."""
        built = Counter(dataset_of(t) for key, t in self.tables.items() if key.startswith("model."))
        self.datasets = tuple(sorted(built, key=lambda name: (-built[name], name)))
        """Where the models are built, the most used first."""

    def tested(self, test: str) -> list[str]:
        """The tables that a test is about: the one that it is attached to, else all it reads."""
        attached = self.nodes[test].attached_node if test in self.nodes else None
        start = [attached] if attached else self._parents.get(test, ())
        sources = sources_behind(start, self._parents, lambda key: key not in self.tables)
        return sorted(self.tables[key] for key in sources)

    def blocked_by(self, test: str) -> set[str]:
        """The nodes that `dbt build` skips if a test fails: those below all that it reads."""
        node = self.nodes.get(test, ManifestNode())
        parents = set(self._parents.get(test, ())) or {node.attached_node or ""}
        below = [{up, *(each.table for each in self._graph.downstream(up))} for up in parents]
        return set.intersection(*below) - parents

    def listings(self, default_at: datetime) -> Iterator[tuple[str, ProjectListing]]:
        """What exists in each package. `default_at` dates a manifest that has no date."""
        packages = defaultdict(set, {self.name: set[str]()} if self.name else {})
        for key, node in self.nodes.items():
            steps = packages[package_of(key)]
            if node.config.enabled is not False:  # dbt keeps the tests that read a disabled model.
                steps.add(key)
        at, tables = self._generated_at or default_at, frozenset(self.tables.values())
        for package, steps in packages.items():
            yield package, ProjectListing(at, self.datasets, frozenset(steps), tables)


def package_of(unique_id: str) -> str:
    """The package in an ID such as `model.shop.orders`."""
    return unique_id.partition(".")[2].partition(".")[0]
