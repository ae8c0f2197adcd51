"""Starting a handler as a deployed service."""

import logging
import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from flask import Flask

from tablewatch.clients.bus import PubSubBus
from tablewatch.config import Config, ConfigSource
from tablewatch.errors import BadInput, TablewatchError
from tablewatch.messages.topology import Service
from tablewatch.service.logs import log_as_json
from tablewatch.service.push import Handler, push_app
from tablewatch.service.push_auth import gate_from_environment
from tablewatch.state import Store, open_store

log = logging.getLogger(__name__)

_BOOT_ERROR = 3  # The exit code on which gunicorn stops, where it would otherwise respawn.


def service_app(service: Service, wire: Callable[[ConfigSource, Store], Handler]) -> Flask:
    """The service's app, set up from the environment; if that fails, logs why and exits."""
    with starting(service.name):
        gate = gate_from_environment()
        source = ConfigSource.locate()
        config = deployed_config(source)
        bus = PubSubBus(os.environ.get("GOOGLE_CLOUD_PROJECT") or config.billing_project)
        return push_app(service, wire(source, open_store(config)), bus, gate)


@contextmanager
def starting(service: str) -> Iterator[None]:
    """Set up a service's logs. If the block fails, log why and exit."""
    log_as_json(service)
    try:
        yield
    except TablewatchError as error:
        log.critical("cannot start: %s", error)
        raise SystemExit(_BOOT_ERROR) from None


def deployed_config(source: ConfigSource) -> Config:
    """The config; raises BadInput unless its state is in BigQuery."""
    config = source.current()
    if config.state_dataset is None:
        raise BadInput(
            f"a deployed service cannot keep its state in SQLite ({config.state}): "
            "set `state: bigquery://project/dataset` in the config, or TABLEWATCH_STATE"
        )
    return config
