"""An MCP server on stdio, with one tool that comments on an issue."""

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
        return {"tools": [TOOL]}
    return {"content": [{"type": "text", "text": "created 9912"}]}


if __name__ == "__main__":
    for request in map(json.loads, sys.stdin):
        if "id" in request:
            reply = {"jsonrpc": "2.0", "id": request["id"], "result": answer(request)}
            print(json.dumps(reply), flush=True)
