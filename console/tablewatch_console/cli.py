"""The entry point: finds the commands, and turns failures into one line and an exit code."""

import importlib
import io
import logging
import os
import sys
from typing import Any

import click

from tablewatch.errors import BadInput, TablewatchError
from tablewatch.redaction import redact
from tablewatch.service.garbage import collect_seldom
from tablewatch_console import commands
from tablewatch_console.commands.options import Group
from tablewatch_console.output import BAD_USAGE, UNCHECKED, say, say_error

_INTERRUPTED, _PIPE_CLOSED = 130, 141  # As a shell reports them; click's 1 would mean problems.
_HOW_TO_START = (
    "Write a config with `tablewatch init`, or name one with --config or TABLEWATCH_CONFIG.\n"
    "`tablewatch scan my-project` and `tablewatch demo` need none."
)


class _Commands(Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return sorted(commands.FOLDERS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in self.list_commands(ctx):
            return None
        module = f"{commands.__name__}.{commands.FOLDERS[cmd_name]}.{cmd_name}"
        found: click.Command = importlib.import_module(module).command
        return found

    def sections(self, ctx: click.Context) -> dict[str, list[str]]:
        return {
            heading: [name for name, own in commands.FOLDERS.items() if own == folder]
            for folder, heading in commands.HEADINGS.items()
        }

    def invoke(self, ctx: click.Context) -> Any:
        try:
            try:
                return super().invoke(ctx)
            finally:
                sys.stdout.flush()  # Here, so that a closed pipe is not first met on the way out.
        except TablewatchError as error:
            say_error(error)
            if _is_missing_config(error):
                say(_HOW_TO_START)
            ctx.exit(BAD_USAGE if isinstance(error, BadInput) else UNCHECKED)
        except KeyboardInterrupt:
            say("Interrupted.")
            ctx.exit(_INTERRUPTED)
        except BrokenPipeError:
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
            ctx.exit(_PIPE_CLOSED)
        finally:
            try:
                sys.stderr.flush()
            except OSError:  # The log's disk is full. Python would try again, and exit with 120.
                os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stderr.fileno())


def _is_missing_config(error: TablewatchError) -> bool:
    from tablewatch.config.source import DEFAULT_LOCATION

    cause = error.__cause__
    return isinstance(cause, FileNotFoundError) and cause.filename == DEFAULT_LOCATION


class _Plain(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        prefix = f"{record.levelname.lower()}: " if record.levelno >= logging.WARNING else ""
        return prefix + redact(super().format(record))


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="tablewatch")
@click.option("--config", "-c", metavar="FILE", help="The config; also taken after any command.")
def main(config: str | None) -> None:
    """Tells you that a BigQuery table has gone quiet or wrong.

    Exit codes: 0 done, 1 problems found, 2 bad usage or config, 3 something could not be checked
    or delivered.
    """
    if isinstance(sys.stdout, io.TextIOWrapper) and not sys.stdout.encoding.lower().startswith(
        "utf"
    ):
        sys.stdout.reconfigure(encoding="utf-8")  # Tables have names in any script.
    collect_seldom()
    handler = logging.StreamHandler(sys.stderr)
    handler.setFormatter(_Plain())
    handler.addFilter(lambda record: record.name.startswith("tablewatch"))
    logging.basicConfig(level=logging.WARNING, handlers=[handler], force=True)
