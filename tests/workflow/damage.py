"""Frontmatter that is still YAML, with values of the wrong shape in it."""

import yaml
from hypothesis import strategies as st

WRONG = [
    "",
    "null",
    [],
    {},
    [["a"]],
    [{}],
    {"a": "b"},
    {"goto": []},
    "a",
    "0",
    "fork",
    "item",
    "none",
    "branch",
    "start",
]


def _slots(value):
    keys = value.keys() if isinstance(value, dict) else range(len(value)) if isinstance(value, list) else ()
    for key in keys:
        yield value, key
        yield from _slots(value[key])


@st.composite
def with_wrong_values(draw, text):
    tree = yaml.load(text, yaml.BaseLoader)
    for holder, key in draw(st.lists(st.sampled_from(list(_slots(tree))), min_size=1, max_size=3)):
        holder[key] = yaml.safe_load(yaml.safe_dump(draw(st.sampled_from(WRONG))))
    return yaml.safe_dump(tree, sort_keys=False)
