"""Rules from dbt's `meta` and tags, and files that are partly unreadable."""

import json

import pytest

from tablewatch.config import parse_config
from tablewatch.names import TableName
from tablewatch_detector.lineage import Files
from tablewatch_detector.state.lineage_files import read_lineage_files, rulebook_with
from tests.detector.lineage.test_formats import HOUR, dbt, event, node
from tests.support.servers.dataform import target


@pytest.fixture
def load(tmp_path):
    def load(content, more="", kind="dbt"):
        (path := tmp_path / "file.json").write_text(json.dumps(content))
        text = f"watch: p\nlineage: {{{kind}: '{path}'}}\n{more}"
        config = parse_config(text.encode(), "c.yaml")
        state = read_lineage_files(Files(), config, {}, None)
        assert state.errors == []
        rulebook = rulebook_with(config, state.facts.values())
        return state, lambda name: rulebook.policy(TableName("p", "d", name), {}).settings

    return load


def model(**fields):
    return dbt(nodes={"model.x.m": node("m", **fields)})


@pytest.mark.parametrize(
    "meta",
    [
        {"tier": "Critical", "owner": ["ana", "bo"]},
        {"tablewatch_tier": "critical", "owners": "ana, bo"},
        {"tier": "gold", "owner": "x", "tablewatch": {"tier": "critical", "owner": ["ana", "bo"]}},
    ],
)
def test_meta_gives_the_tier_and_every_owner(load, meta):
    state, settings = load(model(config={"meta": meta}))
    assert (settings("m").tier, settings("m").owners) == ("critical", ("ana", "bo"))
    assert state.warnings == []


def test_meta_takes_the_rest_of_a_rule_and_the_config_overrides_it(load):
    own = {"freshness": {"cron": "0 6 * * *"}, "volume": {"min_rows": 5}, "schema": False}
    meta = {"sensitivity": "high", "tablewatch": own | {"tier": "info"}}
    found = load(model(meta=meta), "rules: [{match: p.d.m, tier: critical}]")[1]("m")
    assert (found.freshness.cron, found.volume.min_rows) == ("0 6 * * *", 5)
    assert (found.schema_check, found.sensitivity, found.tier) == ("off", "normal", "critical")


@pytest.mark.parametrize(
    ("meta", "said"),
    [
        ({"tablewatch": {"teir": "info"}}, "meta.tablewatch.teir is ignored: unknown key; did"),
        ({"tablewatch": {"freshness": 6}}, "needs a unit"),
        ({"tablewatch": "critical"}, "must be `key: value` pairs"),
        ({"tier": "critcal"}, "did you mean 'critical'"),
    ],
)
def test_a_wrong_key_is_one_warning_and_costs_no_other(load, meta, said):
    meta |= {"owner": "ana"}
    state, settings = load(model(meta=meta, config={"meta": meta}))
    (warning,) = state.warnings
    assert (said in warning, "model.x.m" in warning, settings("m").owner) == (True, True, "ana")


def test_seeds_and_sources_that_opt_out_have_no_freshness(load):
    unset = {"warn_after": {"count": None, "period": None}}
    six = {"warn_after": {"count": 6, "period": "hour"}}
    sources = {
        "source.x.out": node("out", freshness=None),
        "source.x.unset": node("unset", freshness=unset),
        "source.x.older": node("older", freshness=six, config={"freshness": None}),
    }
    _, settings = load(dbt(sources=sources, nodes={"seed.x.s": node("s")}))
    assert [settings(name).freshness for name in ("out", "s", "unset")] == ["off", "off", "auto"]
    assert settings("older").freshness.within == 6 * HOUR


@pytest.mark.parametrize(
    ("kind", "content"),
    [
        ("dbt", model(tags=["daily"], config={"tags": "finance"})),
        ("dataform", {"tables": [{"target": target("p.d.m"), "tags": ["finance"]}]}),
        (
            "dataform",
            {
                "compilationResultActions": [
                    {"target": target("p.d.m"), "relation": {"tags": ["finance"]}}
                ]
            },
        ),
    ],
)
def test_tags_narrow_a_rule(load, kind, content):
    rules = """rules:
      - {tags: [finance, finanse], tier: critical}
      - {match: p.other, tags: finance, owner: nobody}"""
    state, settings = load(content, rules, kind)
    assert (settings("m").tier, settings("m").owner) == ("critical", None)
    assert settings("untagged").tier == "warning"
    (warning,) = state.warnings
    assert "no table has the tag 'finanse'" in warning


@pytest.mark.parametrize("version", [12, 20])
def test_a_node_that_cannot_be_read_costs_no_other(load, version):
    nodes = {
        "model.x.a": node("a", config={"enabled": "True and True", "meta": "?", "tags": 3}),
        "model.x.bad": node("bad") | {"schema": ["d"]},
        "model.x.b": node("b", "model.x.bad"),
    }
    state, _ = load(dbt(version=version, nodes=nodes, parent_map={"model.x.bad": ["model.x.a"]}))
    assert [*state.links.values()] == [{("p.d.a", "p.d.b")}]
    (warning,) = state.warnings
    assert "nodes.model.x.bad.schema" in warning


def test_an_openlineage_name_without_a_project_gives_an_edge_or_a_warning(load):
    named = event("1", ["d.a"], ["p.d.b"])
    named["inputs"][0]["namespace"] = "bigquery://p"
    broken = event("3") | {"eventTime": "soon"}
    state, _ = load([named, event("2", ["d.x"], ["p.d.b"]), broken], kind="openlineage")
    assert ("p.d.a", "p.d.b") in next(iter(state.links.values()))
    assert "'d.x' is linked to no table" in state.warnings[0]
    assert "event 3 of" in state.warnings[1]
