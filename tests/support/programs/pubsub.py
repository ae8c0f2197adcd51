"""Google's Pub/Sub emulator as a fixture."""

from contextlib import ExitStack

import pytest

from tablewatch_sandbox import emulator
from tablewatch_sandbox.serving import HOST, free_port

IMAGE = "gcr.io/google.com/cloudsdktool/google-cloud-cli:emulators"


@pytest.fixture(scope="session")
def pubsub_emulator():
    """The `host:port` of the installed emulator, else of one in Docker, else a skip.

    Tests share it, so each uses a project name of its own and sets PUBSUB_EMULATOR_HOST itself.
    """
    with ExitStack() as stack:
        try:
            address = stack.enter_context(emulator.pubsub_emulator())
        except emulator.EmulatorUnavailable as missing:
            address = _in_docker(stack, missing)
        yield address


def _in_docker(stack, missing):
    # Imported late: most runs never need them.
    import docker
    from testcontainers.core.container import DockerContainer
    from testcontainers.core.wait_strategies import LogMessageWaitStrategy

    try:
        docker.from_env(timeout=5).ping()
    except (docker.errors.DockerException, OSError):
        pytest.skip(f"{missing} Docker, which could run it instead, is not running.")
    address = f"{HOST}:{free_port()}"
    # The host's network, because push subscriptions must reach servers on the host's loopback.
    container = (
        DockerContainer(IMAGE)
        .with_kwargs(network_mode="host")
        .with_command(f"gcloud beta emulators pubsub start --project=test --host-port={address}")
        .waiting_for(LogMessageWaitStrategy("Server started"))
    )
    stack.enter_context(container)
    return address
