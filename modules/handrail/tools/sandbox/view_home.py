"""The home of a command in a view. It is emptied for each command, and has nothing that the agent's commands wrote."""

import glob
import os
from dataclasses import replace
from pathlib import Path
from urllib.parse import quote

from handrail.base.text import first_few
from handrail.tools.sandbox.downloads import CRATES, MODULES, Stores, gather_crates, gather_modules, lock_files
from handrail.tools.sandbox.home import Home, layer_name
from handrail.tools.sandbox.home_files import put
from handrail.tools.sandbox.toolchains import POETRY
from handrail.workspace.mirror import remove
from handrail.workspace.view import View

_PROXY = ".cache/go-proxy"
_PYTHON_PACKAGES = {
    ".local/lib": "python*/site-packages/*.dist-info",
    POETRY.place: "virtualenvs/*/lib/python*/site-packages/*.dist-info",
}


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
    if view.has(".venv"):  # uv then installs nothing.
        home.to_copy = [it for it in home.to_copy if it[0].variable != "UV_CACHE_DIR"]
    return home


def view_variables(view: View, builds: str) -> dict[str, str | None]:
    """`builds` is where the command sees the folder for compilers' output. None removes a variable."""
    return {
        "CARGO_TARGET_DIR": f"{builds}/cargo",
        "GOCACHE": f"{builds}/go",
        "PYTHONDONTWRITEBYTECODE": None,
        "PYTHONPYCACHEPREFIX": None,
        **({"UV_NO_SYNC": "1"} if view.has(".venv") else {}),
    }


def missing_packages(home: Home, agents_folder: Path) -> list[str]:
    """What to tell the agent if it has installed Python packages in its own home, which a view can't use."""
    names = set[str]()
    for place, pattern in _PYTHON_PACKAGES.items():
        stores = _stores(home, agents_folder, place)
        for path in (path for store in stores.agent for path in glob.glob(pattern, root_dir=store)):
            if not (stores.user and os.path.exists(f"{stores.user}/{path}")):
                names.add(os.path.basename(path).partition("-")[0])
    note = (
        f"The tests run without what commands installed in their own home: {first_few(sorted(names), 5)}. If they need "
        "that, make a .venv in the workspace and install the project's dependencies there. Poetry then uses it too."
    )
    return [note] if names else []


def _stores(home: Home, agents_folder: Path, place: str) -> Stores:
    layers = glob.glob(f"{glob.escape(str(agents_folder))}/layers/{layer_name('/' + place)}/*/upper")
    return Stores(home.originals.get(place), [*sorted(layers), f"{agents_folder}/home/{place}"])
