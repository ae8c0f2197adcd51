"""Options that several commands take."""

import os
from datetime import timedelta
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from tablewatch.names import Pattern
from tablewatch.text import suggestion
from tablewatch.times import Clock, parse_duration, utc_now

if TYPE_CHECKING:
    from tablewatch.config import Config, ConfigSource

config_option = click.option(
    "--config",
    "-c",
    "location",
    metavar="FILE",
    help="A path or gs:// URL. Default: TABLEWATCH_CONFIG, else ./tablewatch.yaml.",
)
project_option = click.option(
    "--project",
    metavar="ID",
    help="Where Tablewatch is deployed. Default: GOOGLE_CLOUD_PROJECT, else the config's.",
)
format_option = click.option(
    "--format",
    "form",
    type=click.Choice(["table", "json", "csv"], case_sensitive=False),
    default="table",
    show_default=True,
)


def config_source(location: str | None) -> "ConfigSource":
    """The config named after the command, else before it, else by the environment."""
    from tablewatch.config import ConfigSource

    before = click.get_current_context().find_root().params.get("config")
    return ConfigSource.locate(location or before)


def clock() -> Clock:
    """The real clock, unless whoever invoked `main` passed another as its `obj`."""
    given: Clock | None = click.get_current_context().find_root().obj
    return given or utc_now


class Group(click.Group):
    """A group whose help cuts no line, and that answers a mistyped command with the nearest one."""

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        for heading, names in self.sections(ctx).items():
            found = [(name, self.get_command(ctx, name)) for name in names]
            # A summary that is too long for the line is wrapped.
            rows = [(n, c.get_short_help_str(500)) for n, c in found if c and not c.hidden]
            with formatter.section(heading):
                formatter.write_dl(rows)

    def sections(self, ctx: click.Context) -> dict[str, list[str]]:
        """The commands under each heading of the help."""
        return {"Commands": self.list_commands(ctx)}

    def resolve_command(
        self, ctx: click.Context, args: list[str]
    ) -> tuple[str | None, click.Command | None, list[str]]:
        names = self.list_commands(ctx)
        if args[0] not in names and not args[0].startswith("-") and not ctx.resilient_parsing:
            ctx.fail(f"no such command {args[0]!r}{suggestion(args[0], names)}")
        return super().resolve_command(ctx, args)


class PatternType(click.ParamType):  # type: ignore[type-arg]  # Not generic in click 8.2.
    """project, project.dataset or project.dataset.table, with * as a wildcard."""

    name = "pattern"

    def convert(self, value: Any, param: click.Parameter | None, ctx: Any) -> Pattern:
        try:
            return value if isinstance(value, Pattern) else Pattern.parse(value)
        except ValueError as error:
            self.fail(str(error), param, ctx)


class DurationType(click.ParamType):  # type: ignore[type-arg]  # Not generic in click 8.2.
    """A duration such as 15m or `2 days`, of a second or more."""

    name = "duration"

    def convert(self, value: Any, param: click.Parameter | None, ctx: Any) -> timedelta:
        try:
            duration = value if isinstance(value, timedelta) else parse_duration(value)
        except ValueError as error:
            self.fail(str(error), param, ctx)
        if duration < timedelta(seconds=1):
            self.fail(f"{value!r} is shorter than 1s", param, ctx)
        return duration


def config_if_any(location: str | None) -> "Config | None":
    """Only a config that nobody named may be missing."""
    source = config_source(location)
    before = click.get_current_context().find_root().params.get("config")
    named = location or before or os.environ.get("TABLEWATCH_CONFIG")
    return source.current() if named or Path(source.location).exists() else None
