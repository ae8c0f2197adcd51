"""The query that sums up each table's jobs, and what its rows say besides the times of writes."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from sys import intern
from typing import NamedTuple, Self

from google.cloud.bigquery import Row

from tablewatch.names import TableName
from tablewatch_detector.naming import family_of
from tablewatch_detector.observations import JobGroup, Outcome
from tablewatch_detector.warehouse.history.compact_times import CompactTimes
from tablewatch_detector.warehouse.history.writes import JOBS_WITH_WRITES, STEP_LABELS

_TIMES_KEPT = {"wrote": 5, "unchanged": 500, "failed": 30, "running": 1}
_STEP_KEYS = ", ".join(f"'{key}'" for keys in STEP_LABELS for key in keys)

# A job is a person's unless a service account or a scheduler started it. A failed job often names
# no destination, and is then found by its step. A DELETE that found no rows is not an empty run,
# since the INSERT after it may have failed. Of a group's jobs within five minutes only the last is
# kept, to bound the size of the answer.
JOB_GROUPS = f"""\
WITH jobs AS (
  SELECT target.project_id, target.dataset_id, target.table_id, user_email,
    IFNULL(target.dataset_id IN UNNEST(@datasets), FALSE) AS watched,
    UNIX_MILLIS(COALESCE(applied_at, end_time, creation_time)) AS ended,
    CASE
      WHEN wrote_data THEN 'wrote'
      WHEN wrote AND statement_type IN ('INSERT', 'UPDATE', 'MERGE') THEN 'unchanged'
      WHEN job_type = 'EXTRACT' THEN NULL
      WHEN state != 'DONE' THEN 'running'
      WHEN error_result IS NOT NULL THEN 'failed'
    END AS outcome,
    IFNULL(user_email LIKE '%@%' AND NOT ENDS_WITH(user_email, '.gserviceaccount.com'), FALSE)
      AND NOT REGEXP_CONTAINS(IFNULL(parent_job_id, job_id), '^(scheduled_query|bqts|airflow)_')
      AND NOT EXISTS (SELECT 1 FROM UNNEST(labels) AS label WHERE label.key IN
        ('data_source_id', 'dts_config_id', 'airflow-dag', 'dataform_workflow_execution_id')
      ) AS by_person,
    (SELECT STRING_AGG(label.value, '/' ORDER BY label.key) FROM UNNEST(labels) AS label
      WHERE label.key IN ({_STEP_KEYS})) AS step
  FROM {JOBS_WITH_WRITES}
), thinned AS (
  SELECT IF(watched, project_id, NULL) AS project, IF(watched, dataset_id, NULL) AS dataset,
    IF(watched, table_id, NULL) AS name, outcome, user_email, by_person, step,
    DIV(ended, 300000) AS stretch, MAX(ended) AS ended
  FROM jobs
  WHERE (watched AND outcome IS NOT NULL) OR (step IS NOT NULL AND outcome IN ('failed', 'running'))
  GROUP BY 1, 2, 3, 4, 5, 6, 7, 8
)
SELECT project, dataset, name, STRING_AGG(CAST(ended AS STRING), ',') AS times,
  outcome, user_email, by_person, step
FROM thinned
GROUP BY project, dataset, name, outcome, user_email, by_person, step"""


class JobGroupRow(NamedTuple):
    """A row of `JOB_GROUPS`. `table` is None for jobs that are known only by their step."""

    table: TableName | None
    times: CompactTimes
    outcome: Outcome
    user: str
    by_person: bool
    step: str | None

    @classmethod
    def of(cls, row: Row) -> Self:
        """Read a row of BigQuery's."""
        project, dataset, name, times, outcome, user, by_person, step = row[:]
        table = None if name is None else TableName(intern(project), intern(dataset), name)
        ended = CompactTimes(map(int, times.split(",")))
        return cls(table, ended, outcome, intern(user or ""), by_person, step)


def job_groups(
    rows: Iterable[JobGroupRow], known_steps: Mapping[TableName, str]
) -> dict[TableName, list[JobGroup]]:
    """The jobs of each table and family. `known_steps` are those that wrote tables before."""
    groups: dict[TableName, list[JobGroup]] = defaultdict(list)
    tables_of: dict[str | None, set[TableName]] = defaultdict(set)
    for name, known_step in known_steps.items():
        tables_of[known_step].add(name)
    without_table: list[JobGroup] = []
    for table, times, outcome, user, by_person, step in rows:
        group = JobGroup(outcome, user, by_person, step, times[-_TIMES_KEPT[outcome] :])
        if table is None:
            without_table.append(group)
            continue
        tables = {table}
        if outcome in ("failed", "running"):  # dbt builds a working copy first.
            tables.add(table._replace(table=table.table.partition("__dbt_")[0]))
        # A run that left a shard unchanged does not stand in for the next shard.
        if outcome != "unchanged" and (family := family_of(table)):
            tables.add(family)
        for name in tables:
            groups[name].append(group)
        if outcome == "wrote" and step:
            tables_of[step] |= tables
    for group in without_table:
        for name in tables_of[group.step]:
            groups[name].append(group)
    return groups
