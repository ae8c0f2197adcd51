from datetime import time, timedelta

import jsonschema
import pytest
import yaml

from tablewatch.config import Config, ConfigSource, Rulebook, parse_config
from tablewatch.config.policy import Preset
from tablewatch.errors import BadInput, Unavailable
from tablewatch.messages.findings import Tier
from tablewatch.messages.scopes import Scope
from tablewatch.names import TableName

TIDY = """\
watch: [acme.sales.orders]
ignore: ["*.scratch_*"]
timezone: Europe/Berlin
rules:
  - match: [acme.sales]
    tier: critical
    freshness: 48h
  - match: [acme.old]
    freshness: "off"
routes:
  - tiers: [critical, warning]
    slack: ["#alerts"]
    mention: ["@here"]
"""


def parse(text):
    return parse_config(text if isinstance(text, bytes) else text.encode(), "c.yaml")


@pytest.mark.parametrize(
    ("tidy", "typed"),
    [
        ("watch", "\ufeffwatch"),
        ("\n", "\r\n"),
        ("48h", "48H"),
        ("48h", "2 days"),
        ("tier: critical", "tier: Critical"),
        ('"off"', "off"),
        ('"off"', "false"),
        ("[acme.sales]", "acme.sales"),
        ("tier: critical", "<<: {tier: critical, match:[a]}"),
        ("[acme.sales.orders]", "acme:sales.orders"),
        ("[acme.sales.orders]", "`acme.sales.orders`"),
        ("[acme.sales.orders]", "[`acme`.`sales`.`orders`]"),
        ('["*.scratch_*"]', "*.scratch_*"),
        ("Europe/Berlin", "europe/berlin"),
        ("[critical, warning]", "critical, warning"),
        ('["@here"]', "@here"),
        ("tier: critical", "<<: {tier: critical, freshness: 1h}"),
    ],
)
def test_a_config_means_the_same_however_it_is_typed(tidy, typed):
    assert repr(parse(TIDY.replace(tidy, typed))) == repr(parse(TIDY))


def test_a_config_saved_as_utf_16_is_read():
    assert repr(parse(TIDY.encode("utf-16"))) == repr(parse(TIDY))


def test_characters_that_yaml_reserves_come_through_unchanged():
    config = parse("watch: &all [p]\nignore: *all\nrules: {match: *, owner: @a * `b`}")
    assert (config.ignore, config.rules[0].owner) == (config.watch, "@a * `b`")


def test_values_are_not_typed_by_yamls_rules():
    config = parse("watch: p\ndigest_at: 9:30\nrules: {match: p, owner: no}\nroutes:\n")
    assert (config.digest_at, config.rules[0].owner, config.routes) == (time(9, 30), "no", ())


@pytest.mark.parametrize(
    ("text", "error"),
    [
        ("", "c.yaml:1: the config is empty"),
        ("- p", "c.yaml:1: must be `key: value` pairs"),
        ("ignore: p", "c.yaml:1: the key 'watch' is missing"),
        ("watch: []", "c.yaml:1: watch: must not be empty"),
        ("watch: p\nrule: []", "c.yaml:2: rule: unknown key; did you mean 'rules'?"),
        ("watch: p\nwatch: q", "c.yaml:2: the key 'watch' is repeated from line 1"),
        ("watch:\n - p\n - p.my-data", "c.yaml:3: watch[1]: 'my-data' is not a dataset name"),
        ("watch: p\nrules:\n - match: p\n   teir: info", "c.yaml:4: rules[0].teir: unknown key;"),
        ("watch: p\nrules: [{match: p, tier: critcal}]", "did you mean 'critical'?"),
        ("watch: p\nrules: [{match: p, freshness: 48}]", "rules[0].freshness: '48' needs a unit"),
        ("watch: p\nrules: [{match: p, freshness: 0s}]", "shorter than 1s"),
        ("watch: p\nrules: [{match: p, freshness: atuo}]", "did you mean 'auto'?"),
        ("watch: p\nrules: [{match: p, freshness: {corn: x}}]", "did you mean 'cron'?"),
        ("watch: p\nrules: [{match: p, freshness: {cron: 0 25 * * *}}]", "bad hour"),
        ("watch: p\ntimezone: Europe/Berlim", "did you mean 'Europe/Berlin'?"),
        ("watch: p\nstate: bigquery://p", "c.yaml:2: state: 'bigquery://p' is neither"),
        ("watch: p\nroutes:\n - slack: #alerts", "c.yaml:3: routes[0].slack: has no value"),
        ("watch: p\nroutes: [{tiers: info}]", "a route needs one of"),
        ("watch: p\nroutes: [{slack: a, mention: oncall}]", "would notify nobody"),
        ("watch:\n\t- p", "c.yaml:2: not valid YAML"),
        (b"watch: p\n# caf\xe9", "c.yaml:2: not UTF-8"),
        ("watch: &a [*a]", "an alias holds itself"),
        ("watch: " + "[" * 5000, "nested too deeply"),
        ("watch: p\n#" + "x" * 10**6, "larger than 1 MB"),
    ],
    ids=range(24),
)
def test_a_mistake_is_named_with_its_file_line_and_key(text, error):
    with pytest.raises(BadInput) as raised:
        parse(text)
    assert error in str(raised.value)


def test_every_mistake_is_reported_at_once():
    with pytest.raises(BadInput) as raised:
        parse("watch: []\ntimezone: Mars\nscan_every: often")
    assert [line[:8] for line in str(raised.value).splitlines()] == [f"c.yaml:{n}" for n in "123"]


def test_aliases_that_expand_past_a_megabyte_are_refused():
    lines = ["a0: &a0 [lol]"] + [f"a{n}: &a{n} [{f'*a{n - 1}, ' * 9}]" for n in range(1, 25)]
    with pytest.raises(BadInput, match="aliases expand to more than 1 MB"):
        parse("\n".join(lines))


@pytest.mark.parametrize("key", ["slack", "webhook", "pagerduty"])
def test_a_secret_pasted_into_a_route_is_refused_without_being_repeated(key):
    with pytest.raises(BadInput) as raised:
        parse(f"watch: p\nroutes: [{{{key}: 'https://hooks.example.com/s3cret'}}]")
    assert "s3cret" not in str(raised.value)


def test_the_json_schema_describes_keys_by_their_docstrings_inherited_ones_too():
    route = Config.model_json_schema()["$defs"]["Route"]["properties"]
    assert "routing key" in route["pagerduty"]["description"]
    assert "description" not in route["slack"]


def test_the_json_schema_takes_a_good_config_and_refuses_an_unknown_key():
    schema = Config.model_json_schema()
    jsonschema.validate(
        yaml.safe_load(TIDY.replace('"off"', "off").replace('["#alerts"]', "a")), schema
    )
    with pytest.raises(jsonschema.ValidationError):
        jsonschema.validate({"watch": "p", "rule": []}, schema)


def test_rules_apply_in_order_key_by_key_and_then_the_labels():
    rulebook = Rulebook(
        parse(
            "watch: p\nrules:\n"
            " - {match: p, tier: info, owner: all, freshness: 6h}\n"
            " - {match: p.d.t, tier: critical}\n"
        )
    )
    policy = rulebook.policy(TableName("p", "d", "t"), {"tablewatch_owner": "mine"})
    assert (policy.settings.tier, policy.settings.owner, policy.named) == ("critical", "mine", True)
    assert policy.settings.freshness.within == timedelta(hours=6)
    assert policy.origins == {
        "tier": "c.yaml:4",
        "freshness": "c.yaml:3",
        "owner": "label tablewatch_owner",
    }
    other = rulebook.policy(TableName("p", "d", "u"), {"tablewatch_tier": "urgent"})
    assert (other.settings.tier, other.named, other.bad_tier_label) == (Tier.INFO, False, "urgent")


def test_ignored_tables_and_the_state_dataset_are_out_of_reach():
    book = Rulebook(parse("watch: p\nignore: [p.tmp, p.d.x*]\nstate: bigquery://p/state"))
    assert book.reaches("p", "d")
    assert book.reaches("p", "d", "t")
    for parts in [("q",), ("p", "tmp"), ("p", "d", "x1"), ("p", "state"), ("p", "state", "t")]:
        assert not book.reaches(*parts)


def test_rules_for_a_whole_dataset_and_for_some_of_its_tables_apply_in_the_order_written():
    book = Rulebook(
        parse(
            "watch: p\nrules:\n"
            " - {match: 'p.d.a*', owner: first, tier: critical}\n"
            " - {match: [p.d, p.d.named], owner: second}\n"
            " - {match: 'p.*.ab', owner: third}\n"
            " - {match: p, tags: [nightly], owner: tagged}\n"
        ),
        {TableName("p", "d", "model"): Preset("manifest.json", tags=frozenset({"nightly"}))},
    )
    found = {t: book.policy(TableName("p", "d", t), {}) for t in ("a", "ab", "named", "model")}
    assert [each.settings.owner for each in found.values()] == [
        *("second", "third", "second", "tagged")
    ]
    assert [t for t, each in found.items() if each.settings.tier == "critical"] == ["a", "ab"]
    assert [t for t, each in found.items() if each.named] == ["named"]


def test_a_slice_reaches_only_its_own_tables_whatever_the_whole_was_asked():
    book = Rulebook(parse("watch: [p.a, 'p.b.x*']"))
    names = [("p", "a", "t"), ("p", "b", "x1"), ("p", "b", "y")]
    assert [book.reaches(*name) for name in names] == [True, True, False]
    part = book.for_share(Scope("p.b.", None), 2)
    assert [part.reaches(*name) for name in names] == [False, True, False]
    assert book.reaches(*names[0])


def test_queries_are_billed_to_the_named_project_else_the_environments_else_the_first(monkeypatch):
    assert parse("watch: ['a*', b.d]").billing_project == "b"
    monkeypatch.setenv("GOOGLE_CLOUD_PROJECT", "env")
    assert parse("watch: b").billing_project == "env"
    assert parse("watch: b\nquery_project: ops").billing_project == "ops"


def test_the_state_file_lies_beside_the_config(tmp_path):
    (tmp_path / "c.yaml").write_text("watch: p")
    assert ConfigSource(str(tmp_path / "c.yaml")).current().state == str(tmp_path / "tablewatch.db")


def test_a_bad_revision_leaves_the_last_good_one_in_force_until_it_is_mended(bucket):
    source = ConfigSource("gs://b/c.yaml")
    seen = []
    for text in ("watch: one", "wach: two", "watch: three"):
        bucket.put("gs://b/c.yaml", text)
        seen.append((str(source.current().watch[0]), source.problem))
    assert seen == [
        ("one", None),
        ("one", "gs://b/c.yaml:1: wach: unknown key; did you mean 'watch'?"),
        ("three", None),
    ]


def test_a_process_that_starts_on_a_bad_revision_finds_the_last_good_one_in_the_bucket(bucket):
    bucket.versioned = True
    for text in ("watch: one", "watch: two", "wach: three", "watch: [four"):
        bucket.put("gs://b/c.yaml", text)
    source = ConfigSource("gs://b/c.yaml")
    assert str(source.current().watch[0]) == "two"
    assert "not valid YAML" in source.problem


def test_an_unchanged_config_is_not_downloaded_again_and_outlasts_its_bucket(bucket):
    bucket.put("gs://b/c.yaml", "watch: one")
    source = ConfigSource("gs://b/c.yaml")
    first = source.current()
    assert (source.current(), len(bucket.downloads)) == (first, 1)
    bucket.status = 403
    assert source.current() is first
    with pytest.raises(Unavailable, match=r"cannot read gs://b/c\.yaml"):
        ConfigSource("gs://b/c.yaml").current()


@pytest.mark.parametrize(
    ("typed", "form"),
    [
        ("{within: 1h, critical_after: 2h}", "Within"),
        ("{cron: '@daily'}", "Deadline"),
        ("{within: 1h, column: loaded_at}", "NewestRow"),
        ("{any_in: dataset, within: 1h}", "AnyIn"),
    ],
)
def test_each_form_of_freshness_is_told_by_its_keys(typed, form):
    (rule,) = parse(f"watch: p\nrules: [{{match: p, freshness: {typed}}}]").rules
    assert type(rule.freshness).__name__ == form


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ("watch: p\nroutes:\n  - {slack: #data}\nignore: x\n", 'c:3: .* write "#data"'),
        ("```yaml\nwatch: p\n```\n", "c:1: .* remove the ```"),
        ("watch: p\nignore:\u00a0x\ntimezone: UTC\n", "c:2: .* no-break space"),
    ],
)
def test_a_slip_that_derails_the_parser_is_named_on_its_own_line(text, said):
    with pytest.raises(BadInput, match=said):
        parse_config(text.encode(), "c")
