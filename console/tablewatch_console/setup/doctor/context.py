"""What the groups of checks share."""

import shlex
from dataclasses import dataclass
from datetime import datetime
from functools import cached_property

from google.cloud import bigquery
from google.pubsub_v1 import PublisherClient, SubscriberClient
from google.pubsub_v1.services.publisher.transports import PublisherGrpcTransport
from google.pubsub_v1.services.subscriber.transports import SubscriberGrpcTransport

from tablewatch.budget import Budget
from tablewatch.clients.bigquery import connect, dry_run, job_config
from tablewatch.clients.bus import channel
from tablewatch.clients.cloud import may_not_run_jobs
from tablewatch.config import Config, Rulebook
from tablewatch.service.doctor import DoctorLine, failed, skipped, unchecked
from tablewatch_console.setup.doctor.cloud.identity import member
from tablewatch_detector.api import (
    Files,
    WatchedCatalog,
    list_catalog,
    read_lineage_files,
    rulebook_with,
)
from tablewatch_notifier.api import Routing

CALL_SECONDS = 15.0
NO_PUBSUB = skipped(
    "all", "the state is in SQLite, so no Pub/Sub is used; for a deployment, set TABLEWATCH_STATE"
)


@dataclass(frozen=True)
class DoctorContext:
    """The set-up under examination. Clients are made on first use, and raise Unavailable."""

    config: Config
    project: str
    """Where the topics and secrets of a deployment are."""
    now: datetime

    @property
    def deployed(self) -> bool:
        """Whether this is a set-up that the deployed services would accept."""
        return self.config.state_dataset is not None

    @cached_property
    def bigquery(self) -> bigquery.Client:
        """A client that bills the query project."""
        return connect(self.config.billing_project)

    @cached_property
    def catalog(self) -> WatchedCatalog:
        """What `watch` reaches, listed as a scan lists it."""
        return list_catalog(self.bigquery, Rulebook(self.config), (), Budget())

    @cached_property
    def files(self) -> Files:
        """The lineage files, each parsed once."""
        return Files()

    @cached_property
    def rulebook(self) -> Rulebook:
        """The config's rules on top of what the lineage files declare."""
        state = read_lineage_files(self.files, self.config, {}, self.now)
        return rulebook_with(self.config, state.facts.values())

    @cached_property
    def publisher(self) -> PublisherClient:
        """The client for topics."""
        return PublisherClient(transport=channel(PublisherGrpcTransport))

    @cached_property
    def subscriber(self) -> SubscriberClient:
        """The client for subscriptions."""
        return SubscriberClient(transport=channel(SubscriberGrpcTransport))

    @property
    def regions(self) -> list[tuple[str, str]]:
        """Each project and location that holds a watched table."""
        return sorted({(table.name.project, table.location) for table in self.catalog.tables})

    @property
    def job_projects(self) -> list[str]:
        """The projects whose jobs and pipelines write the watched tables."""
        named = {pattern.parts[0] for pattern in self.config.watch}
        if any("*" in name for name in named):
            named = {name for name in named if "*" not in name} | {at[0] for at in self.regions}
        return sorted({*named, *self.config.job_projects})

    @property
    def destinations(self) -> tuple[str, ...]:
        """Every destination, named as the notifier names it."""
        return Routing.of(self.config).destinations

    def addresses(self, *kinds: str) -> list[str]:
        """The addresses of the destinations of these kinds."""
        named = (destination.partition(":") for destination in self.destinations)
        return [address for kind, _, address in named if kind in kinds]

    def dry_run(self, sql: str, location: str | None = None) -> None:
        """Have BigQuery check a statement and its permissions, for free and to no effect."""
        dry_run(self.bigquery, sql, job_config("doctor"), Budget(CALL_SECONDS), location)

    def grant(self, role: str, project: str, to: str | None = None) -> str:
        """The command that gives a member, or else the tested credentials, a role."""
        words = ["projects", "add-iam-policy-binding", project, "--member", to or member()]
        return shlex.join(["gcloud", *words, "--role", role])

    def grant_for(self, denial: BaseException, role: str, project: str) -> str:
        """The grant that a refused query needs: the right to run jobs, or else `role`."""
        if may_not_run_jobs(denial):
            return self.grant("roles/bigquery.jobUser", self.config.billing_project)
        return self.grant(role, project)

    def unset(self, variable: str) -> DoctorLine:
        """The line for a secret that is missing here, which a deployment may have all the same."""
        if not self.deployed:
            return failed(variable, "is not set", f"export {variable}=…")
        name = f"tablewatch-{variable.lower().replace('_', '-')}"
        read = f"gcloud secrets versions access latest --secret {name} --project {self.project}"
        return unchecked(variable, "is not set in this shell", f'export {variable}="$({read})"')
