"""What is legal in a config but probably not meant, as far as it shows without BigQuery."""

import os
from collections.abc import Iterator

from tablewatch.config import Config, Route
from tablewatch.messages.findings import Tier
from tablewatch.names import names_pipelines
from tablewatch_console.setup.narrowing import overlap
from tablewatch_notifier.api import Routing, channel_type, required_variables


def config_warnings(config: Config) -> list[str]:
    """One line for each likely mistake in the config, in this environment."""
    routing = Routing.of(config)
    return [*_unrouted(routing), *_unset(config), *_collapsed(routing), *_unreachable(config)]


def _unrouted(routing: Routing) -> Iterator[str]:
    config = routing.config
    if not routing.destinations:
        yield (
            f"{config.place('routes')}: there are no routes, so no alert is sent anywhere; "
            'add one, such as `routes: [{slack: "#data-alerts"}]`'
        )
    for tier in Tier if config.routes else ():
        if not any(_takes(route, tier) for route in config.routes):
            yield f"{config.place('routes')}: no route takes the {tier} tier, so it tells nobody"


def _takes(route: Route, tier: Tier) -> bool:
    # PagerDuty and webhooks get the info tier only where a route asks for it.
    for_people = any(not channel_type(key).takes_events for key, _ in route.addresses())
    return route.takes_tier(tier) and (tier is not Tier.INFO or for_people or tier in route.tiers)


def _unset(config: Config) -> Iterator[str]:
    needs: dict[tuple[str, ...], str] = {}
    for index, route in enumerate(config.routes):
        for key, names in required_variables(route):
            needs.setdefault(names, f"{config.place('routes', index, key)}: {key}")
    for names, user in needs.items():
        if not any(os.environ.get(name, "").strip() for name in names):
            yield f"{user} needs {' or '.join(names)}, which is not set in this environment"


def _collapsed(routing: Routing) -> Iterator[str]:
    named = Routing(routing.config).destinations
    channels = [name.removeprefix("slack:") for name in named if name.startswith("slack:")]
    if routing.by_webhook and len(channels) > 1:
        yield (
            f"{routing.config.place('routes')}: {', '.join(channels)} all go to the one channel "
            "of SLACK_WEBHOOK_URL; set SLACK_BOT_TOKEN to reach each"
        )


def _unreachable(config: Config) -> Iterator[str]:
    for number, rule in enumerate(config.rules):
        for index, pattern in enumerate(rule.match):
            place = f"{config.place('rules', number, 'match', index)}: {str(pattern)!r}"
            watched = any(overlap(pattern, each) for each in config.watch)
            if not watched and not names_pipelines(pattern):
                yield f"{place} is outside `watch`, so the rule never applies to it"
            elif any(ignored.covers(*pattern.parts) for ignored in config.ignore):
                yield f"{place} is left out by `ignore`, so the rule never applies to it"
