"""Writing an editor's changes into a file's text. The result is read back, so an edit is made exactly or refused."""

import re
from collections.abc import Iterator

from handrail.authoring.editor.comparison import same
from handrail.authoring.editor.form_data import Form, Written, as_read, frontmatter_of, has_nodes, written_form
from handrail.authoring.editor.splicing import Splicer
from handrail.base.errors import UsageError
from handrail.base.text import LINE_END, with_line_ends_of
from handrail.workflow.document import Fences
from handrail.workflow.fields import plain_data
from handrail.workflow.parts import Part, as_json
from handrail.workflow.schema import Workflow

_BODY = re.compile(r"(?P<before>\s*\n|)(?P<text>.*\S|)(?P<after>\s*)", re.DOTALL)


def rewrite(text: str, data: Written, model: type[Part] = Workflow) -> str:
    """`text`, changed as little as it takes for `written_form` to give `data`. Empty text starts a new file."""
    form, old = Form(model), written_form(text, model) if text else {}
    if old is None:
        raise UsageError("The file's YAML is broken, so only its source can be edited. Mend that first.")
    try:
        data = plain_data(data)
    except ValueError as error:
        raise UsageError(f"The workflow {error}.") from None
    body = _split_body(as_read(str(data.pop("body", old.get("body")) or "")))["text"]
    new = form.long(data)
    if same(old, {**new, "body": body}):
        return text
    whole = as_read(text) or "---\n{}\n---\n"
    opening, closing, *_ = Fences.FM_BOUNDARY.finditer(whole)
    head, tail = whole[opening.end() : closing.start()], whole[closing.end() :]
    if body != old.get("body"):
        was = _split_body(tail)
        tail = f"{was['before'] or chr(10)}{body}{was['after'] or chr(10)}" if body else "\n"
    for changed in _heads(text, head, old, new, form):
        result = whole[: opening.end()] + changed + closing[0] + tail
        if same(written_form(result, model), {**new, "body": body}):
            return with_endings_of(text, result)
    raise UsageError("That change can't be written into this file without harm to the rest. Make it in the source.")


def _split_body(text: str) -> re.Match[str]:
    parts = _BODY.fullmatch(text)
    assert parts
    return parts


def _heads(text: str, head: str, old: Written, new: Written, form: Form) -> Iterator[str]:
    """Ways to write the change, the gentlest first."""
    if has_nodes(text) and (raw := frontmatter_of(text)) and (nodes := _as_nodes(raw[0], old, new)):
        yield Splicer(head).changed_to(nodes, form)
    for guard_blocks in (False, True):
        splicer = Splicer(head, guard_blocks=guard_blocks)
        yield splicer.changed_to(new, form) + "".join(f"{it.strip()}\n" for it in splicer.comments_under("nodes"))


def _as_nodes(raw: Written, old: Written, new: Written) -> Written | None:
    """A `nodes` file with each stage's changed keys put on its node. That suits a position or a goal, not a route."""
    before, after = old["stages"], new.get("stages")
    if not (isinstance(after, list) and all(isinstance(it, dict) for it in (*before, *after, *raw["nodes"]))):
        return None
    nodes = as_json(raw["nodes"])
    by_id = {str(node.get("id")): copy for node, copy in zip(raw["nodes"], nodes, strict=True)}
    for was, now in zip(before, after, strict=False):
        node = by_id.get(str(was.get("id")), {})
        node |= {key: value for key, value in now.items() if not same(was.get(key), value)}
        for key in was.keys() - now.keys():
            node.pop(key, None)
    rest = {key: value for key, value in new.items() if key != "stages" and (key != "entry" or key in raw)}
    return {**rest, "nodes": nodes}


def with_endings_of(old: str, new: str) -> str:
    """`new`, with the byte-order mark and line ends of `old`. A new line ends as the first line of `old` does."""
    mark = "\ufeff" * old.startswith("\ufeff")
    return mark + (with_line_ends_of(old.removeprefix(mark), new, LINE_END.findall(old)[0]) if "\r" in old else new)
