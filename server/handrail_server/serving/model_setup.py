"""Choosing a model from a client, and whether a workflow needs one. A choice is saved only if it answers for real."""

import asyncio
from collections.abc import Iterator
from contextlib import aclosing, suppress
from importlib.util import find_spec
from typing import Literal

from handrail.authoring.agent_library import agents_by_stage, pin_agents
from handrail.authoring.library import Library
from handrail.base.errors import ConflictError, HandrailError, ModelError, UsageError
from handrail.base.settings import load_reviewer_settings
from handrail.base.values import Value
from handrail.llm.local import TRIAL_MODEL
from handrail.llm.local.weights import Weights
from handrail.llm.messages import UserMessage
from handrail.llm.model import LoadProgress, ModelRequest
from handrail.llm.models import Models, SavedModel, save
from handrail.llm.providers import PROVIDERS
from handrail.runtime.handrail import Handrail
from handrail.runtime.tasks import cancel
from handrail.workflow.schema import Workflow

_REMOTE_SECONDS = 60


class ModelRefusedError(UsageError):
    code = "model_refused"


class TrialModel(Value):
    name: str
    installed: bool
    """Whether Handrail's `local` extra is."""
    downloaded: bool


class ModelStatus(Value):
    model: str | None
    """None until one is set."""
    source: Literal["settings", "saved"] | None
    base_url: str | None
    context_tokens: int | None
    """The window that was saved with the model."""
    has_key: bool
    """Whether a key was saved with the model."""
    can_change: bool
    defaults: dict[str, str]
    """Each provider's model, where it has a usual one."""
    trial: TrialModel
    trying: bool
    progress: LoadProgress | None
    error: str | None
    """Why the last try of a local model failed."""


class ModelSetup:
    def __init__(self, handrail: Handrail) -> None:
        self._handrail = handrail
        self._trial: asyncio.Task[None] | None = None
        self._is_local = False
        self._progress: LoadProgress | None = None
        self._error: str | None = None

    def status(self, *, may_change: bool) -> ModelStatus:
        configured, installed = self._handrail.models.configured, find_spec("xllamacpp") is not None
        saved = None if configured else self._handrail.models.saved
        downloaded = installed and Weights(TRIAL_MODEL, lambda _: None).is_here()
        trying = self._is_local and self._trial is not None and not self._trial.done()
        return ModelStatus(
            model=configured or (saved.model if saved else None),
            source="settings" if configured else "saved" if saved else None,
            base_url=saved.base_url if saved and may_change else None,
            context_tokens=saved.context_tokens if saved else None,
            has_key=bool(saved and saved.key and may_change),
            can_change=may_change and not configured,
            defaults={name: provider.default for name, provider in PROVIDERS.items() if provider.default},
            trial=TrialModel(name=TRIAL_MODEL, installed=installed, downloaded=downloaded),
            trying=trying,
            progress=self._progress if trying else None,
            error=self._error,
        )

    def saved_key(self, provider: str, base_url: str) -> str:
        """Empty unless it was saved for this very provider and address."""
        saved = self._handrail.models.saved
        if saved is None or not saved.model.startswith(f"{provider}:"):
            return ""
        return saved.key if (saved.base_url or "").rstrip("/") == base_url.rstrip("/") else ""

    async def choose(self, choice: SavedModel) -> None:
        """A local model may have to be downloaded, so its try goes on after this returns: see `status`.

        Any other try ends with its caller, and then saves nothing.
        """
        if configured := self._handrail.models.configured:
            raise ConflictError(f"The model is {configured}, by config.toml or the environment. Change it there.")
        await self.cancel()
        self._is_local = choice.model.startswith("local:")
        if self._is_local:
            self._trial = asyncio.create_task(self._try_local(choice))
            return
        trial = self._trial = asyncio.create_task(self._try(choice, model_timeout=_REMOTE_SECONDS))
        try:
            await asyncio.wait([trial])
        finally:
            trial.cancel()
        if trial.cancelled():
            raise ConflictError("The try was cancelled, so nothing was saved.")
        trial.result()

    async def cancel(self) -> None:
        trial, self._trial, self._progress, self._error = self._trial, None, None, None
        if trial:
            await cancel(trial)

    async def _try_local(self, choice: SavedModel) -> None:
        try:
            await self._try(choice)
        except HandrailError as error:
            self._error = str(error)

    async def _try(self, choice: SavedModel, **settings: float) -> None:
        def on_progress(progress: LoadProgress) -> None:
            self._progress = progress

        impatient = self._handrail.settings.model_copy(update={"model_retries": 0, **settings})
        async with aclosing(Models(impatient, on_progress).candidate(choice)) as model:
            try:
                await model.reply(ModelRequest("Answer in one word.", (), [UserMessage(text="Are you ready?")]))
            except ModelError as error:
                raise ModelRefusedError(str(error)) from error
        save(impatient.home, choice)
        self._handrail.models.saved = choice


class NoModelError(ConflictError):
    code = "no_model"


def require_model(handrail: Handrail, workflow: Workflow, library: Library) -> None:
    """Raises `NoModelError` if none is set, and the workflow or one that it calls would use the main model.

    The engine would fall back on the trial model, and a page must ask before that is downloaded.
    """
    if handrail.models.configured or handrail.models.saved:
        return
    reviewer = load_reviewer_settings(handrail.settings).model
    if not all(model for each in _with_called(workflow, library) for model in _models(each, library, reviewer)):
        raise NoModelError("This workflow needs a model, and none is set. Choose one in Settings.")


def _with_called(workflow: Workflow, library: Library) -> list[Workflow]:
    found, seen = [workflow], set[str]()
    for each in found:
        for name in set(each.calls) - seen:
            seen.add(name)
            with suppress(UsageError):  # Starting the run reports it.
                found.append(library.get(name).loaded.require())
    return found


def _models(workflow: Workflow, library: Library, reviewer: str | None) -> Iterator[str | None]:
    """One for each use of a model. None is the main one."""
    engaged = pin_agents([workflow], library.agents, {})
    agents = agents_by_stage(workflow, {name: version.agent for name, version in engaged.items()})
    if workflow.end_conditions:
        yield reviewer
    for stage in workflow.stages:
        for need in stage.model_needs(agents.get(stage.id), workflow.model):
            yield need.model or (reviewer if need.role == "reviewer" else None)
