"""The server's side of the three protocols: reading a request, and the events of a reply.

Written from the providers' documents and SDK types, and sharing no code with the adapters that it tests.
"""

import json
import re

from tests.support.scripted_steps import Seen, SeenMessage


class Refusal(Exception):
    def __init__(self, message, status=400, code=None):
        super().__init__(message)
        self.status = status
        self.code = code


def require(condition, message):
    if not condition:
        raise Refusal(message)


def pieces(text):
    """Text arrives in fragments that respect no word or JSON token."""
    size = max(5, -(-len(text) // 3))
    return [text[start : start + size] for start in range(0, len(text), size)]


def parse_arguments(text):
    try:
        arguments = json.loads(text)
    except ValueError:
        arguments = None
    require(isinstance(arguments, dict), "Failed to parse tool call arguments as a JSON object")
    return arguments


def check_arrays(schema):
    if isinstance(schema, dict):
        require(
            "array" not in schema.get("type", ()) or "items" in schema, "Invalid schema: array schema missing items."
        )
        for part in (schema.get("items"), *schema.get("anyOf", ()), *schema.get("properties", {}).values()):
            check_arrays(part)


def plain(content):
    return content if isinstance(content, str) else "".join(part["text"] for part in content or ())


class Anthropic:
    path = "/v1/messages"
    model = "claude-sonnet-5-5"
    overflow = "prompt is too long: {size} tokens > {window} maximum"
    broken = ({"type": "error", "error": {"type": "overloaded_error", "message": "Overloaded"}},)
    done = b""

    def env(self, url, key):
        return {"ANTHROPIC_BASE_URL": url, "ANTHROPIC_API_KEY": key}

    def key(self, headers):
        return headers.get("x-api-key") or headers.get("authorization", "").removeprefix("Bearer ")

    def error(self, status, message, code):
        kinds = {401: "authentication_error", 404: "not_found_error", 429: "rate_limit_error", 529: "overloaded_error"}
        kind = kinds.get(status, "api_error" if status >= 500 else "invalid_request_error")
        return {"type": "error", "error": {"type": kind, "message": message}}

    def read(self, body):
        require(body.get("max_tokens", 0) > 0, "max_tokens: Field required")
        system = "".join(self._text(block) for block in self._blocks(body.get("system", [])))
        messages = []
        for start, raw in enumerate(body["messages"]):
            require(raw["content"], f"messages.{start}: all messages must have non-empty content")
            read = {"assistant": self._assistant, "user": self._user}[raw["role"]]
            messages += read(self._blocks(raw["content"]), start)
        require(messages and messages[-1].role != "assistant", "The conversation must end with a user message.")
        for schema in (tool["input_schema"] for tool in body.get("tools", ())):
            require(schema["type"] == "object" and not schema.keys() & {"anyOf", "oneOf", "allOf"}, "tools: bad schema")
            keys = schema.get("properties", ())
            require(
                all(re.fullmatch(r"[a-zA-Z0-9_.-]{1,64}", key) for key in keys), "Property keys should match pattern"
            )
        return Seen(system, [tool["name"] for tool in body.get("tools", ())], messages, body)

    def _blocks(self, content):
        return [{"type": "text", "text": content}] if isinstance(content, str) else content

    def _text(self, block):
        require(block["text"].strip(), "text content blocks must contain non-whitespace text")
        return block["text"]

    def _assistant(self, blocks, start):
        require(blocks[-1]["type"] != "thinking", "The final block in an assistant message cannot be `thinking`.")
        message = SeenMessage("assistant", start=start)
        for block in blocks:
            if block["type"] == "tool_use":
                require(isinstance(block["input"], dict), "tool_use.input: Input should be a valid dictionary")
                message.calls.append((block["name"], block["input"]))
                message.ids.append(block["id"])
            elif block["type"] == "thinking":
                message.thoughts.append((block["thinking"], block["signature"]))
            elif block["type"] != "redacted_thinking":
                message.text += self._text(block)
        return [message]

    def _user(self, blocks, start):
        for block in blocks:
            if block["type"] == "tool_result":
                text = plain(block.get("content"))
                require(text or not block.get("is_error"), "content cannot be empty if `is_error` is true")
                yield SeenMessage("tool", text, ids=[block["tool_use_id"]], start=start)
            else:
                yield SeenMessage("user", self._text(block), start=start)

    def stream(self, step, ids, thought, usage, body):
        """The events up to the end of the content, and those that close the reply."""
        blocks = []
        if thought:
            deltas = [{"type": "thinking_delta", "thinking": piece} for piece in pieces(thought[0])]
            deltas.append({"type": "signature_delta", "signature": thought[1]})
            blocks.append(({"type": "thinking", "thinking": "", "signature": ""}, deltas))
        if step.text:
            deltas = [{"type": "text_delta", "text": piece} for piece in pieces(step.text)]
            blocks.append(({"type": "text", "text": ""}, deltas))
        for call_id, (name, arguments) in zip(ids, step.calls, strict=True):
            deltas = [{"type": "input_json_delta", "partial_json": piece} for piece in pieces(arguments)]
            blocks.append(({"type": "tool_use", "id": call_id, "name": name, "input": {}}, deltas))
        prompt, cached, output = usage
        written = prompt - cached - 1 if "cache_control" in body else 0
        read = cached if "cache_control" in body else 0
        counts = {"cache_read_input_tokens": read, "cache_creation_input_tokens": written}
        counts |= {"input_tokens": prompt - read - written, "output_tokens": 1}
        message = {"id": "msg_1", "type": "message", "role": "assistant", "model": body["model"], "content": []}
        content = [{"type": "message_start", "message": message | {"usage": counts}}, {"type": "ping"}]
        for index, (block, deltas) in enumerate(blocks):
            content.append({"type": "content_block_start", "index": index, "content_block": block})
            content += [{"type": "content_block_delta", "index": index, "delta": delta} for delta in deltas]
            content.append({"type": "content_block_stop", "index": index})
        reason = {"cut_off": "max_tokens", "refuse": "refusal"}.get(step.fault, "tool_use" if ids else "end_turn")
        ending = {"type": "message_delta", "delta": {"stop_reason": reason}, "usage": {"output_tokens": output}}
        return content, [ending, {"type": "message_stop"}]


class OpenAI:
    done = b""

    def env(self, url, key):
        return {"OPENAI_BASE_URL": f"{url}/v1", "OPENAI_API_KEY": key}

    def key(self, headers):
        return headers.get("authorization", "").removeprefix("Bearer ")

    def error(self, status, message, code):
        kind = "server_error" if status >= 500 else "requests" if status == 429 else "invalid_request_error"
        return {"error": {"message": message, "type": kind, "param": None, "code": code}}


class Responses(OpenAI):
    path = "/v1/responses"
    model = "gpt-6.2-sol"
    overflow = "Your input exceeds the context window of this model. Please adjust your input and try again."
    broken = ({"type": "response.failed", "response": {"error": {"code": "server_error", "message": "It broke."}}},)

    def read(self, body):
        require(body.get("max_output_tokens", 16) >= 16, "Invalid 'max_output_tokens': integer below minimum value.")
        for tool in body.get("tools", ()):
            check_arrays(tool["parameters"])
        messages = []
        for start, item in enumerate(body["input"]):
            if item.get("type") == "function_call_output":
                messages.append(SeenMessage("tool", item["output"], ids=[item["call_id"]], start=start))
            elif item.get("role") == "user":
                messages.append(SeenMessage("user", plain(item["content"]), start=start))
            else:
                if not messages or messages[-1].role != "assistant":
                    messages.append(SeenMessage("assistant", start=start))
                self._add(messages[-1], item, body["input"][start + 1 : start + 2])
        return Seen(body.get("instructions", ""), [tool["name"] for tool in body.get("tools", ())], messages, body)

    def _add(self, message, item, following):
        if item.get("type") == "reasoning":
            if not item.get("encrypted_content"):
                raise Refusal(f"Item with id '{item['id']}' not found. Items are not persisted.", 404)
            led_on = following and following[0].get("type") in ("message", "function_call")
            require(led_on, "Item of type 'reasoning' was provided without its required following item.")
            message.thoughts.append((plain(item["summary"]), item["encrypted_content"]))
            return
        orphan = item.get("id", "").endswith("_reasoned") and not message.thoughts
        require(not orphan, "Item was provided without its required 'reasoning' item.")
        if item.get("type") == "function_call":
            message.calls.append((item["name"], parse_arguments(item["arguments"])))
            message.ids.append(item["call_id"])
        else:
            message.text += plain(item["content"])

    def stream(self, step, ids, thought, usage, body):
        items, tag = [], "_reasoned" if thought else ""
        if thought:
            summary = [{"type": "summary_text", "text": thought[0]}]
            item = {"type": "reasoning", "id": f"rs_{thought[1][:12]}", "summary": summary}
            items.append((item, {"encrypted_content": thought[1]}, "", ""))
        if step.text:
            kind, field = ("refusal", "refusal") if step.fault == "refuse" else ("output_text", "text")
            part = {"type": kind, field: step.text} | ({"annotations": []} if kind == "output_text" else {})
            item = {"type": "message", "id": f"msg_{usage[0]}{tag}", "role": "assistant", "content": []}
            items.append((item, {"content": [part]}, kind, step.text))
        for call_id, (name, arguments) in zip(ids, step.calls, strict=True):
            item = {"type": "function_call", "id": f"fc_{call_id}{tag}", "call_id": call_id, "name": name}
            items.append((item | {"arguments": ""}, {"arguments": arguments}, "function_call_arguments", arguments))
        response = {"id": "resp_1", "object": "response", "model": body["model"], "status": "in_progress", "output": []}
        response["created_at"] = 1
        content = [{"type": "response.created", "response": response}]
        for index, (item, rest, kind, text) in enumerate(items):
            place = {"output_index": index, "item_id": item["id"]}
            content.append({"type": "response.output_item.added", "output_index": index, "item": item})
            content += [{"type": f"response.{kind}.delta", "delta": piece, **place} for piece in pieces(text)]
            content.append({"type": "response.output_item.done", "output_index": index, "item": item | rest})
        prompt, cached, output = usage
        cut = step.fault == "cut_off"
        final = response | {
            "status": "incomplete" if cut else "completed",
            "incomplete_details": {"reason": "max_output_tokens"} if cut else None,
            "output": [item | rest for item, rest, _, _ in items],
            "usage": {"input_tokens": prompt, "input_tokens_details": {"cached_tokens": cached}}
            | {"output_tokens": output, "total_tokens": prompt + output},
        }
        return content, [{"type": f"response.{final['status']}", "response": final}]


class Chat(OpenAI):
    """As strict as the strictest of the compatible servers: DeepSeek on reasoning, vLLM on the window."""

    path = "/v1/chat/completions"
    model = "scripted"
    overflow = "This model's maximum context length is {window} tokens. However, you requested {size} tokens."
    broken = ({"error": {"type": "server_error", "message": "It broke."}},)
    done = b"data: [DONE]\n\n"

    def read(self, body):
        require(body.get("tools") != [], "Invalid 'tools': empty array.")
        for tool in body.get("tools", ()):
            check_arrays(tool["function"]["parameters"])
        system, messages = "", []
        for start, raw in enumerate(body["messages"]):
            if raw["role"] == "system":
                system += plain(raw["content"])
                continue
            message = SeenMessage(raw["role"], plain(raw.get("content")), start=start)
            if raw["role"] == "tool":
                message.ids.append(raw["tool_call_id"])
            for one in raw.get("tool_calls", ()):
                message.calls.append((one["function"]["name"], parse_arguments(one["function"]["arguments"])))
                message.ids.append(one["id"])
            if "reasoning_content" in raw:
                message.thoughts.append(tuple(raw["reasoning_content"].split("#")))
            require(raw["role"] != "assistant" or message.text or message.calls, "content or tool_calls must be set")
            messages.append(message)
        require(messages and messages[-1].role != "assistant", "Expected the last role to be user or tool.")
        return Seen(system, [tool["function"]["name"] for tool in body.get("tools", ())], messages, body)

    def stream(self, step, ids, thought, usage, body):
        deltas = [{"role": "assistant", "content": ""}]
        deltas += [{"reasoning_content": piece} for piece in pieces("#".join(thought or ()))]
        deltas += [{"refusal" if step.fault == "refuse" else "content": piece} for piece in pieces(step.text)]
        for index, (call_id, (name, arguments)) in enumerate(zip(ids, step.calls, strict=True)):
            fragments = [{"id": call_id, "type": "function", "function": {"name": name, "arguments": ""}}]
            fragments += [{"function": {"arguments": piece}} for piece in pieces(arguments)]
            deltas += [{"tool_calls": [{"index": index, **fragment}]} for fragment in fragments]
        reason = "length" if step.fault == "cut_off" else "tool_calls" if ids else "stop"
        chunk = {"id": "chatcmpl-1", "object": "chat.completion.chunk", "created": 0, "model": body["model"]}
        ending = [chunk | {"choices": [{"index": 0, "delta": {}, "finish_reason": reason}]}]
        if body.get("stream_options", {}).get("include_usage"):
            prompt, cached, output = usage
            counts = {"prompt_tokens": prompt, "completion_tokens": output, "total_tokens": prompt + output}
            ending.append(
                chunk | {"choices": [], "usage": counts | {"prompt_tokens_details": {"cached_tokens": cached}}}
            )
        return [chunk | {"choices": [{"index": 0, "delta": delta, "finish_reason": None}]} for delta in deltas], ending


PROTOCOLS = {"anthropic": Anthropic(), "openai": Responses(), "openai-chat": Chat()}
