"""The skills that we offer. Each file has its description on the first line, then its text."""

from functools import cache

from ctxtray.logs.dialect import Json
from ctxtray.paths import resource


@cache
def definitions() -> list[Json]:
    parts = {
        path.stem: path.read_text("utf-8").partition("\n")
        for path in sorted(resource("skills").glob("*.md"))
    }
    return [
        {"name": name, "description": head, "content": text.strip()}
        for name, (head, _, text) in parts.items()
    ]


def handoff() -> str:
    return str(
        next(skill["content"] for skill in definitions() if skill["name"] == "context-handoff")
    )
