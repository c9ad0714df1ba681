"""What a scripted model can be told to do, and what it saw."""

import json
from dataclasses import dataclass, field, replace


@dataclass(frozen=True)
class Step:
    text: str = ""
    calls: tuple = ()
    """Pairs of a name and its arguments as JSON text."""
    fault: str | None = None
    status: int | None = None
    headers: dict = field(default_factory=dict)
    events: tuple | None = None


def say(text):
    return Step(text=text)


def call(tool_name, /, **arguments):
    return raw_call(tool_name, json.dumps(arguments))


def raw_call(tool_name, arguments):
    """A call whose arguments are sent as given, so they may be malformed."""
    return Step(calls=((tool_name, arguments),))


def calls(*steps):
    """Several calls in one reply. A `say` among them gives the reply its text."""
    return Step(text="".join(step.text for step in steps), calls=tuple(one for step in steps for one in step.calls))


def fail(status, message="", headers=None):
    return Step(text=message, status=status, headers=headers or {})


def hang():
    """Never answers."""
    return Step(fault="hang")


def refuse():
    """The model declines to answer."""
    return Step(text="I can't help with that.", fault="refuse")


def events(*items):
    """Streams exactly these events, for a server with habits of its own."""
    return Step(events=items)


def cut_off(step):
    """The token limit falls in the middle of the last call, or of the text."""
    if not step.calls:
        return replace(step, text=step.text[: len(step.text) // 2], fault="cut_off")
    name, arguments = step.calls[-1]
    return replace(step, calls=(*step.calls[:-1], (name, arguments[: len(arguments) // 2])), fault="cut_off")


def reset(step):
    """The connection drops after the content, before the final event."""
    return replace(step, fault="reset")


def truncated(step):
    """The body ends cleanly, but with no final event."""
    return replace(step, fault="truncated")


def mid_stream_error(step):
    """An error event takes the place of the final one."""
    return replace(step, fault="mid_stream_error")


def stall(step):
    """Silence takes the place of the final event."""
    return replace(step, fault="stall")


@dataclass
class SeenMessage:
    role: str
    text: str = ""
    calls: list = field(default_factory=list)
    """Pairs of a name and its arguments, parsed."""
    ids: list = field(default_factory=list)
    """Of the calls, or of the one call that a result answers."""
    thoughts: list = field(default_factory=list)
    start: int = 0
    """Where the message begins in the raw history."""


@dataclass
class Seen:
    system: str
    tools: list
    messages: list
    body: dict = field(repr=False)

    @property
    def model(self):
        return self.body["model"]

    @property
    def text(self):
        return "\n".join([self.system, *(message.text for message in self.messages)])

    @property
    def last(self):
        return self.messages[-1].text

    @property
    def history(self):
        return self.body.get("messages") or self.body.get("input")

    @property
    def limit(self):
        return next(filter(None, map(self.body.get, ("max_tokens", "max_completion_tokens", "max_output_tokens"))), 0)

    @property
    def head(self):
        return [self.body.get(name) for name in ("model", "system", "instructions", "tools")]

    def extends(self, earlier):
        """Whether this request repeats all of `earlier`, down to the order of its keys, and only adds to it."""
        ours = [self.head, self.history[: len(earlier.history)]]
        return json.dumps(ours) == json.dumps([earlier.head, earlier.history])
