"""Running dbt for `tablewatch ingest`, to learn whether it finished and why not."""

import re
import subprocess
import sys
from collections import deque
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import yaml

from tablewatch.clients.files import open_file
from tablewatch.errors import BadInput, Unavailable

_NOT_FOUND = 127  # As a shell exits when it cannot start a command.
_LINES_KEPT = 12
_COLOUR_OR_TIME = re.compile(r"\x1b\[[0-9;]*m|\b\d\d:\d\d:\d\d  ")


@dataclass(frozen=True, slots=True)
class DbtExit:
    """How dbt's process ended."""

    code: int
    last_lines: str = ""
    wrote_results: bool | None = None
    """None if that is not known."""

    def describe(self, error_text: bool) -> str:
        """Why the run counts as failed, with the end of dbt's output if that may be shown."""
        text = f"dbt did not finish, and exited with {self.code}"
        return f"{text}: {self.last_lines}" if error_text and self.last_lines else text


def run_dbt(command: Sequence[str], results: str) -> DbtExit:
    """Run the command, passing its output on, and see whether it wrote the results file."""
    before, last = _revision(results), deque[str](maxlen=_LINES_KEPT)
    try:
        process = subprocess.Popen(
            command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True, errors="replace"
        )
    except OSError as error:
        print(text := f"cannot run {command[0]}: {error.strerror}", file=sys.stderr)
        return DbtExit(_NOT_FOUND, text, wrote_results=False)
    with process:
        for line in process.stdout or ():
            print(line, end="", flush=True)
            if "Encountered an error" in line:
                last.clear()
            elif plain := _COLOUR_OR_TIME.sub("", line).strip():
                last.append(plain)
    code = process.returncode if process.returncode >= 0 else 128 - process.returncode
    return DbtExit(code, " ".join(last), _revision(results) not in (before, None))


def project_name(results: str) -> str | None:
    """The name in the dbt_project.yml above the results' folder, or else in the current one."""
    for folder in (Path(results).parent.parent, Path()):
        with suppress(OSError, yaml.YAMLError, ValueError, TypeError, KeyError):
            return str(yaml.safe_load((folder / "dbt_project.yml").read_bytes())["name"])
    return None


def _revision(location: str) -> str | None:
    try:
        return open_file(location).revision()
    except (BadInput, Unavailable):
        return None
