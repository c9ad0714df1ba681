"""One cache of compiled Jinja templates for a whole process, since the tests open the product thousands of times."""

from pathlib import Path

import jinja2

from handrail.base.prompts import Prompts


class _InMemory(jinja2.BytecodeCache):
    """Keyed by the source too, so that a template which a test has changed is compiled again."""

    def __init__(self):
        self._code = {}

    def load_bytecode(self, bucket):
        bucket.code = self._code.get((bucket.key, bucket.checksum))

    def dump_bytecode(self, bucket):
        self._code[bucket.key, bucket.checksum] = bucket.code


def share_compiled_prompts():
    Prompts.compiled = _InMemory()


def compile_prompts():
    """Fills the cache with the built-in prompts, for the processes that are forked from this one."""
    share_compiled_prompts()
    templates = Prompts(Path(__file__).parent)._templates
    for name in templates.list_templates(extensions=["j2"]):
        templates.get_template(name)
