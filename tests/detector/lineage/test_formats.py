"""dbt manifests, Dataform graphs and OpenLineage events."""

import json
from datetime import timedelta

import pytest

from tablewatch.errors import BadInput
from tablewatch_detector.lineage import Dashboard, Files, SourceLimit
from tests.support.servers.dataform import target

HOUR = timedelta(hours=1)


def dbt(kind="manifest", version=12, **fields):
    schema = f"https://schemas.getdbt.com/dbt/{kind}/v{version}.json"
    return {"metadata": {"dbt_schema_version": schema}, "nodes": {}, **fields}


def node(name, *parents, **fields):
    return {"database": "p", "schema": "d", "name": name, "depends_on": {"nodes": parents}} | fields


def event(run, inputs=(), outputs=()):
    sides = {"inputs": inputs, "outputs": outputs}
    named = {k: [{"namespace": "bigquery", "name": n} for n in v] for k, v in sides.items()}
    return {"eventTime": "2026-03-02T00:00:00Z", "run": {"runId": run}, **named}


@pytest.fixture
def read(tmp_path):
    def read(kind, content, encoding="utf-8"):
        path = tmp_path / "file.json"
        path.write_text(content if isinstance(content, str) else json.dumps(content), encoding)
        return Files().read(kind, str(path))

    return read


def test_a_manifest_links_through_ephemeral_models_to_dashboards(read):
    exposure = {"label": "Sales", "url": "https://e.com", "owner": {"email": ["a@example.com"]}}
    manifest = dbt(
        sources={"source.x.raw": node("raw", identifier="ev_*", source_meta={"owner": "ingest"})},
        nodes={
            "model.x.e": node("e", "source.x.raw", config={"materialized": "ephemeral"}),
            "model.x.m": node("m", "model.x.e", alias="mart", config={"group": "fin"}),
            "test.x.t": node("t", "model.x.m"),
        },
        exposures={"exposure.x.s": node("s", "model.x.m", **exposure)},
        groups={"group.x.fin": {"name": "fin", "owner": {"name": "finance", "email": None}}},
        parent_map=None,
    )
    found = read("dbt", manifest, "utf-16")
    assert found.links == {("p.d.ev_*", "p.d.mart"), ("p.d.mart", "dashboard/x.s")}
    assert [*found.dashboards.values()] == [Dashboard("Sales", "https://e.com", ("a@example.com",))]
    assert found.owners == {"p.d.ev_*": ("ingest",), "p.d.mart": ("finance",)}
    assert found.tables["test.x.t"] == "p.d.mart"


def test_freshness_limits_are_read_from_both_placements(read):
    warn, error = {"count": 6, "period": "hour"}, {"count": 1, "period": "day"}
    sources = {
        "source.a": node("a", freshness={"warn_after": warn, "error_after": error}),
        "source.b": node("b", config={"freshness": {"error_after": warn}, "loaded_at_field": "ts"}),
        "source.c": node("c", freshness={"warn_after": {"count": None, "period": None}}),
    }
    assert read("dbt", dbt(sources=sources)).limits == (
        SourceLimit("p.d.a", 6 * HOUR, 18 * HOUR, None),
        SourceLimit("p.d.b", 6 * HOUR, 0 * HOUR, "ts"),
    )


def test_both_forms_of_a_dataform_graph_link_through_assertions(read):
    a, check, b = map(target, ("p.d.a", "p.d.check", "p.d.b"))
    cli = {
        "tables": [{"target": b, "dependencyTargets": [check]}],
        "assertions": [{"target": check, "dependencyTargets": [a]}],
    }
    pages = [
        {"compilationResultActions": [{"target": b, "relation": {"dependencyTargets": [check]}}]},
        {"compilationResultActions": [{"target": check, "assertion": {"dependencyTargets": [a]}}]},
    ]
    assert read("dataform", cli).links == read("dataform", pages).links == {("p.d.a", "p.d.b")}


def test_events_are_merged_by_run_as_an_array_or_as_lines(read):
    events = [event("1", ["p.d.a"]), event("2", ["p.d.x"]), event("1", (), ["p:d.b_20260301"])]
    for content in (events, "\r\n".join(map(json.dumps, events))):
        assert read("openlineage", content, "utf-8-sig").links == {("p.d.a", "p.d.b_*")}


@pytest.mark.parametrize(
    ("kind", "content", "said"),
    [
        ("dbt", dbt("run-results"), "is dbt's run_results.json, not a dbt manifest"),
        ("dbt", dbt("catalog"), "is dbt's catalog.json"),
        ("dbt", dbt(version=13), "v13; this release reads up to v12"),
        ("dbt", dbt(nodes={"model.x": {"depends_on": 3}}), "nodes.model.x.depends_on"),
        ("dbt", "version: 2", "not JSON.*line 1"),
        ("dataform", event("1"), "is OpenLineage events, not a Dataform"),
        ("dataform", {"compilationResultActions": [], "nextPageToken": "x"}, "only part"),
        ("dataform", {"tables": [], "graphErrors": {"compilationErrors": [{}]}}, "failed to comp"),
        ("openlineage", [event("1"), dbt()], "item 2 of .* is a dbt manifest"),
        ("openlineage", event("1") | {"schemaURL": "/spec/3-0-0/OpenLineage.json"}, "up to 2"),
        ("openlineage", "", "is empty"),
    ],
)
def test_the_wrong_file_is_told_what_it_is(read, kind, content, said):
    with pytest.raises(BadInput, match=said):
        read(kind, content)


def test_a_file_is_fetched_once_a_revision(bucket):
    files, url = Files(), "gs://b/events.json"
    bucket.put(url, json.dumps(event("1", ["p.d.a"], ["p.d.b"])))
    good = files.read("openlineage", url)
    assert files.read("openlineage", url) is good
    bucket.put(url, "{")
    for _ in range(2):
        with pytest.raises(BadInput, match="not JSON"):
            files.read("openlineage", url)
    assert len(bucket.downloads) == 2


def test_a_dataform_action_that_cannot_be_read_costs_only_itself(read):
    good = {"target": target("p.d.b"), "dependencyTargets": [target("p.d.a")]}
    bad = [{"target": {"name": "no_database"}}, {"target": 5}, None]
    found = read("dataform", {"tables": [*bad, good]})
    assert (found.links, len(found.warnings)) == ({("p.d.a", "p.d.b")}, 3)
    assert "tables.1.target" in found.warnings[1]
    with pytest.raises(BadInput, match="no `database`"):
        read("dataform", {"tables": bad})


def test_a_key_that_a_test_does_not_take_is_a_warning(read):
    test = node("t", config={"meta": {"tablewatch": {"tier": "top", "volume": False}}})
    tier, volume = read("dbt", dbt(nodes={"test.x.t": test})).warnings
    assert ("tier is ignored" in tier, "a test takes only" in volume) == (True, True)
