"""The scripted model behind real dsh. It refuses requests over its window, and counts unlike both dsh and us."""

import json
from collections import deque
from dataclasses import replace

from ctxtray.demo.model import ModelServer, Reply


def three_bytes_a_token(value):
    return len(json.dumps(value, ensure_ascii=False).encode(errors="replace")) // 3


def call(tool, /, **arguments):
    return Reply(calls=[(tool, arguments)])


def text_of(request):
    """The text of a request's messages. dsh 0.2 also attaches the whole log, so never look at the whole body."""

    def strings(value):
        if isinstance(value, str):
            return [value]
        inner = (
            value.values() if isinstance(value, dict) else value if isinstance(value, list) else ()
        )
        return [found for item in inner for found in strings(item)]

    return "\n".join(strings(request["messages"]))


def is_summary(request):
    return "compaction engine" in json.dumps(request["messages"][-1])


def last_result(request):
    """The newest tool result in a request, in either wire format."""
    for message in reversed(request["messages"]):
        if message["role"] == "tool":
            return message["content"]
        for block in reversed(message["content"]) if isinstance(message["content"], list) else ():
            if block["type"] == "tool_result":
                content = block["content"]
                return (
                    content
                    if isinstance(content, str)
                    else "".join(part["text"] for part in content)
                )
    return None


class ScriptedModel(ModelServer):
    """A reply in the queue may be a function of the request. With none queued, the model says "Done."."""

    def __init__(self):
        super().__init__()
        self.windows, self.count_tokens = {}, three_bytes_a_token
        self.report = lambda prompt: prompt
        """The count that it reports for a prompt of this size; None reports no usage."""
        self.refuse = lambda request: None
        """Sees every request first, summaries too, and may return a refusal."""
        self.replies = deque()
        self.steps, self.summaries, self.overflows = [], [], []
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
        prompt = request["prompt"] = self.count_tokens(
            [request.get(part) for part in ("system", "tools", "messages")]
        )
        if not request.get("tools"):
            return Reply("Fix the flaky importer", prompt_tokens=prompt)
        if refusal := self.refuse(request):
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
        cached, self._cached = (self._cached if self._cached < (reported or 0) else 0), prompt
        return replace(
            reply(request) if callable(reply) else reply,
            prompt_tokens=reported,
            cached_tokens=cached,
        )

    def stream(self, path, reply):
        return (
            super().stream(path, reply) if path.endswith("/messages") else self._completions(reply)
        )

    def _completions(self, reply):
        """The chat completions format of dsh 0.1."""

        def chunk(delta, finish=None, **fields):
            choice = {"index": 0, "delta": delta, "finish_reason": finish}
            return f"data: {json.dumps({'choices': [choice], **fields})}\n\n"

        yield from (
            chunk({key: text})
            for key, text in (("reasoning_content", reply.thinking), ("content", reply.text))
            if text
        )
        for index, (name, arguments) in enumerate(reply.calls):
            function = {"name": name, "arguments": json.dumps(arguments, ensure_ascii=False)}
            yield chunk(
                {
                    "tool_calls": [
                        {
                            "index": index,
                            "id": self.next_id(),
                            "type": "function",
                            "function": function,
                        }
                    ]
                }
            )
        usage = reply.prompt_tokens is not None and {
            "prompt_tokens": reply.prompt_tokens,
            "prompt_cache_hit_tokens": reply.cached_tokens,
            "prompt_cache_miss_tokens": reply.prompt_tokens - reply.cached_tokens,
            "completion_tokens": 1,
        }
        yield chunk(
            {},
            "length" if reply.truncated else "tool_calls" if reply.calls else "stop",
            usage=usage or None,
        )
        yield "data: [DONE]\n\n"
