"""What other packages may use of the detector, besides `handler`.

A name is imported when it is first asked for. Most of the detector loads Google's clients, which
take a second and which `--help` and the backtest of a file do not need. To offer another name,
add its import below.
"""

import ast
import importlib
import inspect
import sys
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from tablewatch_detector.between_scans.blast_radius import (
        BlastRadius,
        Dependent,
        blast_radius,
        stored_state,
    )
    from tablewatch_detector.between_scans.event_batches import with_inbox
    from tablewatch_detector.between_scans.live_triage import examine
    from tablewatch_detector.checks.dbt_sources.query import (
        is_refusal,
        newest_row_sql,
        try_source,
        why_unread,
    )
    from tablewatch_detector.checks.dbt_sources.results import (
        IngestSources,
        is_source_results,
        parse_source_results,
    )
    from tablewatch_detector.checks.declared import DOLLARS_PER_TIB, Estimate, estimate_costs
    from tablewatch_detector.checks.declared.check import Days, ResolvedCheck
    from tablewatch_detector.checks.declared.costs import MONTH
    from tablewatch_detector.checks.declared.queries.plans import CannotRun
    from tablewatch_detector.checks.declared.queries.rows import RowSelection
    from tablewatch_detector.checks.declared.queries.rows import column as sql_name
    from tablewatch_detector.checks.declared.queries.spending import size
    from tablewatch_detector.checks.declared.schedule import schedule_of
    from tablewatch_detector.checks.freshness.deadlines import (
        StaleDeadline,
        deadline,
        stale_reason,
        tier_when_stale,
    )
    from tablewatch_detector.checks.freshness.loaders import dataset_of
    from tablewatch_detector.checks.freshness.rhythm import History, learn, remember
    from tablewatch_detector.checks.freshness.rhythm.history import unpack as unpack_history
    from tablewatch_detector.checks.schema import CHECK as SCHEMA_CHECK
    from tablewatch_detector.checks.schema.fields import unpack as unpack_fields
    from tablewatch_detector.checks.values.chart import measure_charts
    from tablewatch_detector.checks.values.costs import FIRST_READ, estimate_value_costs
    from tablewatch_detector.checks.values.judging.history import KEPT_DAYS, LEARNING_DAYS
    from tablewatch_detector.checks.values.past import PastDays, read_past
    from tablewatch_detector.checks.values.scanning.state import VALUE_BASELINES, ValuesRow
    from tablewatch_detector.checks.values.suggesting import suggest_checks
    from tablewatch_detector.checks.volume import CHECK as VOLUME_CHECK
    from tablewatch_detector.checks.volume import (
        SETTLING,
        VolumeBaseline,
        VolumeReading,
        VolumeSettings,
    )
    from tablewatch_detector.checks.volume import age as age_volume
    from tablewatch_detector.checks.volume import finding as volume_finding
    from tablewatch_detector.checks.volume import observe as observe_volume
    from tablewatch_detector.checks.volume.band import learned_band, measure_of
    from tablewatch_detector.checks.volume.check import terms_of
    from tablewatch_detector.checks.volume.closing import ACCEPTED_AFTER
    from tablewatch_detector.checks.volume.samples import unpack as unpack_samples
    from tablewatch_detector.checks.watched import is_asked_for, is_dormant, is_judged
    from tablewatch_detector.lineage import Files, Graph, is_table, node_of
    from tablewatch_detector.lineage import Kind as EdgeKind
    from tablewatch_detector.lineage.formats.files import MOST_BYTES
    from tablewatch_detector.lineage.importance import importance_of
    from tablewatch_detector.naming import is_developer_dataset
    from tablewatch_detector.observations import TableObservation
    from tablewatch_detector.pipelines import (
        SINK_FILTER,
        TESTS,
        DataformConfigs,
        RunOutcome,
        Runs,
        dataform_projects,
        failed_tables,
    )
    from tablewatch_detector.pipelines.ingest import DbtResults, Ingest
    from tablewatch_detector.scan.preview import scan
    from tablewatch_detector.scan.slices import SCHEMA as SLICES_SCHEMA
    from tablewatch_detector.state.detector import PROFILES, DetectorState
    from tablewatch_detector.state.lineage import SELECTS, LineageState
    from tablewatch_detector.state.lineage_files import (
        LineageFileState,
        read_lineage_files,
        rulebook_with,
    )
    from tablewatch_detector.state.profile import Kind as ProfileKind
    from tablewatch_detector.state.profile import Profile
    from tablewatch_detector.state.spending import SPENDING_SCHEMA
    from tablewatch_detector.state.tables import ACTIONS, EVENTS_SCHEMA, SCHEMA
    from tablewatch_detector.triage import (
        EVIDENCE,
        Answer,
        CapturedEvidence,
        Evidence,
        Reply,
        ask,
        captured_for,
        first_wrong,
        last_captured,
    )
    from tablewatch_detector.warehouse import BigQueryWarehouse
    from tablewatch_detector.warehouse.calls import FailedCall, RateLimiter, attempt, each
    from tablewatch_detector.warehouse.catalog import WatchedCatalog, list_catalog
    from tablewatch_detector.warehouse.costs import QueryCosts
    from tablewatch_detector.warehouse.history.jobs import read_job_history
    from tablewatch_detector.warehouse.lineage.views import ViewReader
    from tablewatch_detector.warehouse.scan_warnings import by_cause
    from tablewatch_detector.warehouse.selection import choose, watched_as
else:
    _ORIGINS = {
        alias.asname or alias.name: (node.module, alias.name)
        for node in ast.walk(ast.parse(inspect.getsource(sys.modules[__name__])))
        if isinstance(node, ast.ImportFrom)
        for alias in node.names
    }

    def __getattr__(name: str) -> object:
        if name not in _ORIGINS:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        module, original = _ORIGINS[name]
        return getattr(importlib.import_module(module), original)
