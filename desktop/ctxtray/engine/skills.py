"""The skills that we register with dsh, read from the Markdown files in `resources/skills`.

A skill is a set of instructions that the model can load by name. The first line of its file is its
description, and the rest is its text.
"""

from functools import cache

from ctxtray.logs.dialect import Json
from ctxtray.paths import resource


@cache
def definitions() -> list[Json]:
    """Return the skills as the bridge registers them."""
    skills = []
    for path in sorted(resource("skills").glob("*.md")):
        description, _newline, text = path.read_text("utf-8").partition("\n")
        skills.append({"name": path.stem, "description": description, "content": text.strip()})
    return skills


def handoff() -> str:
    """Return the text of the skill that writes and resumes CHECKPOINT.md."""
    contents: dict[str, str] = {skill["name"]: skill["content"] for skill in definitions()}
    return contents["context-handoff"]
