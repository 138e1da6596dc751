"""The scripted model behind real dsh.

It refuses requests that exceed its window, and counts tokens unlike both dsh and us.
"""

import json
from collections import deque
from dataclasses import replace

from ctxtray.demo.model import ModelServer, Reply

# Anthropic's words: anomalyco/opencode, issue 48637
_INVALID_SIGNATURE = (
    "Invalid `signature` in `thinking` block. The block is bound to a different conversation."
)


def three_bytes_a_token(value):
    return len(json.dumps(value, ensure_ascii=False).encode(errors="replace")) // 3


def call(tool, /, **arguments):
    return Reply(calls=[(tool, arguments)])


def text_of(request):
    """Return the text of a request's messages. The body also holds the whole log in dsh 0.2."""
    return "\n".join(_strings(request["messages"]))


def _strings(value):
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict):
        yield from _strings(list(value.values()))
    elif isinstance(value, list):
        for item in value:
            yield from _strings(item)


def is_summary(request):
    return "compaction engine" in json.dumps(request["messages"][-1])


def last_result(request):
    """Return the newest tool result in a request, in either wire format."""
    for message in reversed(request["messages"]):
        if message["role"] == "tool":
            return message["content"]
        if not isinstance(message["content"], list):
            continue
        for block in reversed(message["content"]):
            if block["type"] != "tool_result":
                continue
            if isinstance(block["content"], str):
                return block["content"]
            return "".join(part["text"] for part in block["content"])
    return None


class ThinkingSigner:
    """Accepts the model's thinking only after the very messages that it first followed."""

    def __init__(self):
        self._contexts = {}

    def sign(self, request):
        """Return the thinking for the answer to this request."""
        thinking = f"Signed thought {len(self._contexts)}."
        self._contexts[thinking] = hash(text_of(request))
        return thinking

    def refuse(self, request):
        """Return a refusal if any thinking in the request follows other messages now."""
        messages = request["messages"]
        for index, message in enumerate(messages):
            for text in filter(self._contexts.__contains__, _strings(message)):
                if self._contexts[text] != hash(text_of({"messages": messages[:index]})):
                    return Reply(refusal=f"messages.{index}.content.0: {_INVALID_SIGNATURE}")
        return None


class ScriptedModel(ModelServer):
    """A model that gives the queued replies in turn, and then says "Done.".

    A reply may be a function of the request.
    """

    def __init__(self):
        super().__init__()
        self.reset()

    def reset(self):
        """Forget the script, the requests so far, and whatever a test has set."""
        self.windows = {}
        self.count_tokens = three_bytes_a_token
        self.report = lambda prompt: prompt
        """The count that it reports for a prompt of this size; None reports no usage."""
        self.refuse = lambda request: None
        """Sees every request first, summaries too, and may return a refusal."""
        self.signer = None
        """A ThinkingSigner, if the model thinks in every step and that is enforced."""
        self.replies = deque()
        self.steps = []
        self.summaries = []
        self.overflows = []
        self._cached = 0

    def script(self, *replies, only_if=None):
        self.replies.extend((reply, only_if) for reply in replies)

    def _next(self, request):
        for entry in list(self.replies):
            if entry[1] is None or entry[1](request):
                self.replies.remove(entry)
                return entry[0]
        return Reply("Done.")

    @property
    def last(self):
        return text_of(self.steps[-1])

    def answer(self, request):
        request.pop("dsh_session_log", None)
        parts = [request.get(part) for part in ("system", "tools", "messages")]
        prompt = self.count_tokens(parts)
        request["prompt"] = prompt
        if not request.get("tools"):
            return Reply("Fix the flaky importer", prompt_tokens=prompt)
        refusal = self.refuse(request)
        if self.signer and not refusal:
            refusal = self.signer.refuse(request)
        if refusal:
            return refusal
        reported = self.report(prompt)
        if is_summary(request):
            self.summaries.append(request)
            return Reply(
                "## Summary\nThe work so far, condensed by the model.", prompt_tokens=reported
            )
        window = self.windows.get(request["model"], 10**9)
        if prompt + request.get("max_tokens", 0) > window:
            self.overflows.append(request)
            return Reply(refusal=f"This model's maximum context length is {window} tokens.")
        self.steps.append(request)
        reply = self._next(request)
        if callable(reply):
            reply = reply(request)
        if self.signer:
            reply = replace(reply, thinking=self.signer.sign(request))
        cached = self._cached if self._cached < (reported or 0) else 0
        self._cached = prompt
        return replace(reply, prompt_tokens=reported, cached_tokens=cached)

    def stream(self, path, reply):
        if path.endswith("/messages"):
            return super().stream(path, reply)
        return self._completions(reply)

    def _completions(self, reply):
        """Yield the reply in the chat completions format of dsh 0.1."""

        def chunk(delta, finish=None, **fields):
            choice = {"index": 0, "delta": delta, "finish_reason": finish}
            return f"data: {json.dumps({'choices': [choice], **fields})}\n\n"

        if reply.thinking:
            yield chunk({"reasoning_content": reply.thinking})
        if reply.text:
            yield chunk({"content": reply.text})
        for index, (name, arguments) in enumerate(reply.calls):
            function = {"name": name, "arguments": json.dumps(arguments, ensure_ascii=False)}
            made = {"index": index, "id": self.next_id(), "type": "function", "function": function}
            yield chunk({"tool_calls": [made]})
        usage = None
        if reply.prompt_tokens is not None:
            usage = {
                "prompt_tokens": reply.prompt_tokens,
                "prompt_cache_hit_tokens": reply.cached_tokens,
                "prompt_cache_miss_tokens": reply.prompt_tokens - reply.cached_tokens,
                "completion_tokens": 1,
            }
        finish = "tool_calls" if reply.calls else "stop"
        yield chunk({}, "length" if reply.truncated else finish, usage=usage)
        yield "data: [DONE]\n\n"
