"""Finds and runs Google's Pub/Sub emulator, a component of the Google Cloud CLI."""

import os
import shutil
import subprocess
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from tablewatch_sandbox.serving import HOST, free_port

_USUAL_ROOTS = (
    "~/google-cloud-sdk",
    "/usr/lib/google-cloud-sdk",
    "/usr/lib64/google-cloud-sdk",
    "/opt/homebrew/share/google-cloud-sdk",
)


class EmulatorUnavailable(RuntimeError):
    """The emulator cannot run here; the message says what to do."""


def find_jar(usual_roots: tuple[str, ...] = _USUAL_ROOTS) -> Path:
    """Return the emulator's jar, without running gcloud, which is slow and may use the network."""
    roots = [Path(root).expanduser() for root in usual_roots]
    if gcloud := shutil.which("gcloud"):
        roots.insert(0, Path(gcloud).resolve().parent.parent)
    for root in roots:
        if jars := sorted(root.glob("platform/pubsub-emulator/lib/*-all.jar")):
            return jars[-1]
    raise EmulatorUnavailable(
        "Google's Pub/Sub emulator is not installed. Install the Google Cloud CLI, then run "
        "`gcloud components install pubsub-emulator` or install the package "
        "google-cloud-cli-pubsub-emulator."
    )


def find_java() -> str:
    """Return the Java launcher on PATH or under JAVA_HOME."""
    home = os.environ.get("JAVA_HOME")
    if java := shutil.which("java") or (home and shutil.which(Path(home, "bin", "java"))):
        return str(java)
    raise EmulatorUnavailable(
        "Google's Pub/Sub emulator needs Java, which is not on PATH. "
        "Install a runtime, such as Debian's default-jre-headless."
    )


@contextmanager
def pubsub_emulator(timeout: float = 60) -> Iterator[str]:
    """Run the emulator on a free loopback port and yield `host:port` once it is ready."""
    jar, java, port = find_jar(), find_java(), free_port()
    # The first compiler tier and the serial collector start soonest and suit a short life.
    quick = ["-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC"]
    command = [java, *quick, "-jar", str(jar), f"--host={HOST}", f"--port={port}"]
    with tempfile.TemporaryDirectory(prefix="pubsub-emulator-") as directory:
        log = Path(directory, "log")
        with log.open("wb") as output:
            process = subprocess.Popen(
                command, stdin=subprocess.DEVNULL, stdout=output, stderr=output, cwd=directory
            )
        try:
            deadline = time.monotonic() + timeout
            while b"Server started" not in log.read_bytes():
                if process.poll() is not None or time.monotonic() > deadline:
                    said = log.read_text(errors="replace")[-1000:].strip()
                    raise EmulatorUnavailable(f"Google's Pub/Sub emulator did not start: {said}")
                time.sleep(0.05)
            yield f"{HOST}:{port}"
        finally:
            process.kill()  # It has no state to save, and a clean exit is slow.
            process.wait()
