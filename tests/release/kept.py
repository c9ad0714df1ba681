"""What users write and Handrail stores, read from the live code. Each function gives one listing."""

import jinja2
from jinja2 import meta, nodes

from handrail.authoring.amending import Edit
from handrail.authoring.bundles import bundle
from handrail.authoring.versions import WorkflowVersion
from handrail.base.events import FACTS
from handrail.base.folders import asset_folder
from handrail.base.settings import ReviewerSettings, Settings
from handrail.insight.evals.case import EvalCase
from handrail.llm.models import SavedModel
from handrail.llm.providers import PROVIDERS
from handrail.runtime.commands import Command
from handrail.store.schema import TABLES
from handrail_server.upkeep import archive
from tests.release.shapes import READ, merged, shape, whole


def settings():
    files = {"config.toml": Settings, "workflow_review.json": ReviewerSettings, "model.json": SavedModel}
    found = merged(whole(name, model, read=True) for name, model in files.items())
    found |= {f"provider {name}": ", ".join([*it.key_variables[:1], it.url_variable]) for name, it in PROVIDERS.items()}
    del found["config.toml.home"]
    return found | {f"HANDRAIL_{name.upper()}": "variable" for name in Settings.model_fields}


def formats():
    others = {EvalCase: "case", bundle.Manifest: "bundle", archive.Manifest: "backup", WorkflowVersion: "version"}
    found = merged(whole(name, model, read=True) for model, name in (READ | others).items())
    return found | shape("edit", Edit, read=True)


def stored():
    """A field at its default is not stored, so a new default would change what old logs say."""
    found = shape("inbox", Command, read=True)
    for name, fact in FACTS.items():
        if fact.__module__.startswith("handrail."):
            found |= whole(f"log {name}", fact, read=True) | {f"log {name}": f"version {fact.VERSION}"}
    found |= {f"table {it.name}.{column}": kind for it in TABLES for column, kind in it.columns.items()}
    return found


def prompts():
    """All that each prompt reads, and so all that a user's copy of it does."""
    found, folder, environment = {}, asset_folder("prompts"), jinja2.Environment()
    environment.filters["quote"] = str
    for file in folder.rglob("*.j2"):
        tree, name = environment.parse(file.read_text("utf-8")), file.relative_to(folder).with_suffix("").as_posix()
        given = {it: it for it in meta.find_undeclared_variables(tree)}
        found |= {name: "prompt"} | {f"{name} {path}": "given" for path in _read_by(tree, given)}
    return found


def _read_by(node, given):
    if path := _path_of(node, given):
        yield path
    if isinstance(node, nodes.For) and isinstance(node.target, nodes.Name) and (items := _path_of(node.iter, given)):
        given = given | {node.target.name: f"{items}[]"}
    for child in node.iter_child_nodes():
        yield from _read_by(child, given)


def _path_of(node, given):
    if isinstance(node, nodes.Getattr):
        return (path := _path_of(node.node, given)) and f"{path}.{node.attr}"
    return given.get(node.name) if isinstance(node, nodes.Name) else None
