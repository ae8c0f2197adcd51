"""What Tablewatch cannot read or use is an incident, and never looks healthy."""

import pytest

from tablewatch.errors import Unavailable


@pytest.mark.parametrize("permission", ["tables.list", "datasets.get"])
def test_an_unreadable_dataset_is_one_alert_that_names_the_permission(rig, permission):
    labels = {"tablewatch_tier": "critical", "tablewatch_owner": "finance"}
    rig.put("p.shut.t", labels=labels)
    rig.put("p.open.t", hours_ago=60)
    rig.tick()
    rig.warehouse.deny(permission, "p.shut")
    assert rig.tick(hours=1)["p.shut", "access"].status == "UNKNOWN"
    found = rig.tick(hours=1)
    assert found.statuses == {
        "p.open.t": "STALE",
        "p.shut.t": "UNKNOWN",
        ("p.shut", "access"): "FAILING",
    }
    access = found["p.shut", "access"]
    assert f"bigquery.{permission}" in access.reason
    assert "roles/bigquery.metadataViewer" in access.reason
    assert access.since == rig.ago(hours=1)
    for finding in (access, found["p.shut.t"]):
        assert (finding.tier, finding.owner) == ("critical", "finance")

    rig.warehouse.allow(permission, "p.shut")
    assert rig.tick(hours=1)["p.shut", "access"].status == "OK"
    assert rig.tick(days=7)["p.shut", "access"].status == "OK"
    assert ("p.shut", "access") not in rig.tick(hours=1)


def test_blindness_that_comes_and_goes_never_fails(rig):
    rig.put("p.d.t")
    for _ in range(2):
        rig.warehouse.deny("tables.list", "p.d")
        assert rig.tick(hours=1)["p.d", "access"].status == "UNKNOWN"
        rig.warehouse.allow("tables.list", "p.d")
        assert rig.tick(hours=1)["p.d", "access"].status == "OK"


@pytest.mark.parametrize("fault", ["tables.list", "datasets.get", "tables.get", "disabled"])
def test_a_project_that_fails_as_a_whole_is_one_alert_of_at_least_warning(rig, fault):
    rig.use("tables.get")
    rig.rule("tier: info")
    names = ["p.a.t", "p.a.u", "p.b.t"]
    for name in names:
        rig.put(name)
    rig.tick()
    if fault == "disabled":
        rig.warehouse.disabled_projects.add("p")
    else:
        rig.warehouse.deny(fault, "p")
    rig.tick(hours=1)
    found = rig.tick(hours=1)
    assert found.statuses == {("p", "access"): "FAILING", **dict.fromkeys(names, "UNKNOWN")}
    assert found["p", "access"].tier == "warning"
    assert fault in found["p", "access"].reason


def test_a_wider_blindness_does_not_mend_a_narrower_one(rig):
    rig.put("p.a.t")
    rig.put("p.b.t")
    rig.warehouse.deny("tables.list", "p.a")
    rig.tick()
    rig.tick(hours=1)
    rig.warehouse.disabled_projects.add("p")
    assert rig.tick(hours=1)["p.a", "access"].status == "UNKNOWN"
    rig.warehouse.disabled_projects.clear()
    assert rig.tick(hours=1)["p.a", "access"].status == "FAILING"


@pytest.mark.parametrize(
    ("watch", "subject", "reason"),
    [
        ("[p.sales, p.slaes]", "p.slaes", "tablewatch.yaml:1: the dataset p.slaes does not exist"),
        ("[p, nowhere]", "nowhere", "no dataset can be seen in nowhere"),
        ("p.sales.x*", "p.sales.x*", "`watch` covers no table"),
    ],
)
def test_watching_what_is_not_there_does_not_look_healthy(rig, watch, subject, reason):
    rig.put("p.sales.orders")
    rig.configure(watch=watch)
    assert rig.tick()[subject, "access"].status == "UNKNOWN"
    finding = rig.tick(hours=1)[subject, "access"]
    assert finding.status == "FAILING"
    assert reason in finding.reason


def test_a_named_dataset_is_read_though_its_project_cannot_be_listed(rig):
    rig.configure(watch="p.d")
    rig.put("p.d.t")
    rig.warehouse.faults.fail(403, path="/datasets$", reason="accessDenied", times=None)
    assert rig.tick().statuses == {"p.d.t": "OK"}


def test_a_bad_revision_of_the_config_fails_until_it_is_fixed(rig):
    rig.put("p.d.t")
    rig.source.problem = "tablewatch.yaml:3: tiers: unknown key"
    finding = rig.tick()["tablewatch.yaml", "config"]
    assert finding.status == "FAILING"
    assert rig.source.problem in finding.reason
    rig.source.problem = None
    assert rig.tick(hours=1)["tablewatch.yaml", "config"].status == "OK"
    assert list(rig.tick(days=8)) == ["p.d.t"]


def test_refused_credentials_stop_the_scan(rig):
    rig.warehouse.faults.fail(401, times=None)
    with pytest.raises(Unavailable, match="gcloud auth application-default login"):
        rig.tick()


def test_no_credentials_stop_the_scan(rig, monkeypatch):
    monkeypatch.delenv("BIGQUERY_EMULATOR_HOST")
    with pytest.raises(Unavailable, match="no Google Cloud credentials"):
        rig.tick()
