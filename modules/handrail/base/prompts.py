"""Prompts are Jinja2 templates. A copy under `prompts/` in the data folder wins over the built-in one."""

from pathlib import Path

import jinja2

from handrail.base.errors import UsageError
from handrail.base.folders import asset_folder


class Prompts:
    compiled: jinja2.BytecodeCache | None = None
    """A process that makes many of these can set one cache of compiled templates for them all."""

    def __init__(self, home: Path) -> None:
        self._own = home / "prompts"
        self._templates = jinja2.Environment(
            loader=jinja2.FileSystemLoader([self._own, asset_folder("prompts")], encoding="utf-8-sig"),
            undefined=jinja2.StrictUndefined,
            trim_blocks=True,
            lstrip_blocks=True,
            bytecode_cache=self.compiled,
        )
        self._templates.filters["quote"] = _quote

    def render(self, name: str, /, *, guided: bool = False, **values: object) -> str:
        """With `guided`, the short form under `guided/` is used where there is one."""
        names = [f"guided/{name}.j2", f"{name}.j2"] if guided else [f"{name}.j2"]
        try:
            return self._templates.select_template(names).render(values).strip()
        except (jinja2.TemplateError, UnicodeError) as error:
            raise UsageError(
                f"The prompt {name}.j2 is broken: {str(error).rstrip('.')}. Mend or remove your copy in {self._own}."
            ) from error


def _quote(text: str) -> str:
    """Mark every line, so that text from an agent or a tool can't pass for a part of the prompt around it."""
    return "\n".join(f"> {line}" for line in text.splitlines() or [""])
