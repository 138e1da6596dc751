"""An MCP server on stdio, with one tool that comments on an issue.

Its arguments add more tools: each is the length of one's description.
"""

import json
import sys

TOOL = {"name": "comment", "description": "Comment on an issue.", "inputSchema": {"type": "object"}}


def answer(request):
    if request["method"] == "initialize":
        return {
            "protocolVersion": request["params"]["protocolVersion"],
            "capabilities": {"tools": {}},
            "serverInfo": {"name": "tracker", "version": "1"},
        }
    if request["method"] == "tools/list":
        more = [
            {**TOOL, "name": f"tool_{number}", "description": "x" * int(length)}
            for number, length in enumerate(sys.argv[1:])
        ]
        return {"tools": [TOOL, *more]}
    return {"content": [{"type": "text", "text": "created 9912"}]}


if __name__ == "__main__":
    for request in map(json.loads, sys.stdin):
        if "id" in request:
            reply = {"jsonrpc": "2.0", "id": request["id"], "result": answer(request)}
            print(json.dumps(reply), flush=True)
