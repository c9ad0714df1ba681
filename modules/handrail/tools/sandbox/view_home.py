"""The home of a command in a view. It is emptied for each command, and has nothing that the agent's commands wrote."""

import glob
import os
from dataclasses import replace
from pathlib import Path
from urllib.parse import quote

from handrail.tools.sandbox.downloads import CRATES, MODULES, Stores, gather_crates, gather_modules, lock_files
from handrail.tools.sandbox.home import Home, layer_name
from handrail.tools.sandbox.home_files import put
from handrail.workspace.mirror import remove
from handrail.workspace.view import View

_PROXY = ".cache/go-proxy"


def fresh_home(home: Home, agents_folder: Path, view: View, workspace: str) -> Home:
    """Empty the home. The result is for one command, with the downloads that the view's lock files name."""
    home.files.chmod(0o700)
    for left in (*home.files.iterdir(), home.folder / "layers"):
        remove(str(left))
    home = replace(
        home,
        rules=dict(home.rules),
        stand_ins=dict(home.stand_ins),
        variables=dict(home.variables),
        to_copy=[*home.to_copy],
    )
    replaced = set[str]()
    can_unpack = f"{home.path}/{CRATES}" in home.stand_ins
    crates = _stores(home, agents_folder, CRATES)
    if gather_crates(
        lock_files(view, workspace, "Cargo.lock"), crates, f"{home.files}/{CRATES}", can_unpack=can_unpack
    ):
        replaced.add(CRATES)
    modules = _stores(home, agents_folder, MODULES)
    if gather_modules(lock_files(view, workspace, "go.sum"), modules, f"{home.files}/{_PROXY}"):
        # The modules are unpacked where the user's can't be written to, or a link to them is in the way.
        places = [f"{modules.user}/cache/download"] * bool(modules.user) + [f"{home.path}/{_PROXY}"]
        if f"{home.path}/{MODULES}" not in home.stand_ins:
            replaced.add(MODULES)
        else:
            places = places[-1:]
        home.variables |= {"GOPROXY": ",".join(f"file://{quote(it)}" for it in places), "GONOPROXY": "none"}
    for place in replaced:
        if merged := home.stand_ins.pop(f"{home.path}/{place}", None):
            home.overlays = [it for it in home.overlays if it.merged != merged]
        home.rules.pop(f"{home.path}/{place}", None)
    for name, content in home.seeds.items():
        if name not in replaced:
            put(home.files, name, content)
    if os.path.exists(f"{workspace}/.venv"):  # uv then installs nothing.
        home.to_copy = [it for it in home.to_copy if it[0].variable != "UV_CACHE_DIR"]
    return home


def view_variables(workspace: str, builds: str) -> dict[str, str | None]:
    """`builds` is where the command sees the folder for compilers' output. None removes a variable."""
    return {
        "CARGO_TARGET_DIR": f"{builds}/cargo",
        "GOCACHE": f"{builds}/go",
        "PYTHONDONTWRITEBYTECODE": None,
        "PYTHONPYCACHEPREFIX": None,
        **({"UV_NO_SYNC": "1"} if os.path.exists(f"{workspace}/.venv") else {}),
    }


def _stores(home: Home, agents_folder: Path, place: str) -> Stores:
    layers = glob.glob(f"{glob.escape(str(agents_folder))}/layers/{layer_name('/' + place)}/*/upper")
    return Stores(home.originals.get(place), [*sorted(layers), f"{agents_folder}/home/{place}"])
