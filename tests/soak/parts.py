"""The parts of the soak, and how large each is."""

from collections.abc import Callable
from typing import NamedTuple

from tests.soak import damage, misbehaving, provider, server, terminal


class Part(NamedTuple):
    trial: Callable
    size: int
    unit: str = "trials"
    """The count that must reach `size`."""
    together: int = 1
    fills_disk: bool = False


PARTS = {
    "chat-runs": Part(misbehaving.chat_run, 7000, together=250),
    "engine-runs": Part(misbehaving.engine_run, 3000, together=250),
    "killed-commands": Part(terminal.kill_commands, 600, "kills"),
    "killed-server": Part(server.kill_server, 400, "kills"),
    "full-disk-commands": Part(terminal.fill_commands, 20, fills_disk=True),
    "full-disk-server": Part(server.fill_server, 10, fills_disk=True),
    "damage": Part(damage.damage, 1000, together=1000),
    "provider": Part(provider.flaky_provider, 300, "faults"),
}
