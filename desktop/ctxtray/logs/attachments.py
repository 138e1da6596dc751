"""What a message says about an attached image or file, and where dsh stores it."""

import json
import re

from msgspec import Struct

from ctxtray.logs.events import Block

STORE = "attachments/v1"
"""Under a dsh home. The layout is that of `normalizedImagePath` and `storedFilePath` in dsh's attachment-local."""

_ID = re.compile(r"sha256:(([0-9a-f]{2})[0-9a-f]{62})")
_FILE_NAME = re.compile(r"(?!\.\.?\Z)[^/\\:\x00-\x1f]+")


class Attachment(Struct, frozen=True):
    """An image, a file, or any other block that is not text."""

    kind: str
    name: str
    description: str
    """Its kind, name, type and size in one line."""
    stored_at: str | None
    """Its path from the dsh home, always inside STORE. None if the block names nothing that the store could hold."""


def attachment_of(block: Block) -> Attachment:
    """Read a block of type `opaque`."""
    fields = json.loads(block.text)
    if isinstance(inner := fields.get("attachment"), dict):
        fields |= inner
    facts = [str(fields[key]) for key in ("name", "toolName", "mediaType") if fields.get(key)]
    if "width" in fields and "height" in fields:
        facts.append(f"{fields['width']}×{fields['height']}")
    if isinstance(fields.get("bytes"), int):
        facts.append(f"{fields['bytes']:,} bytes")
    name = str(fields.get("name") or "")
    description = f"{block.name}: {', '.join(facts)}" if facts else block.name
    return Attachment(
        block.name, name, description, _stored_at(block.name, str(fields.get("attachmentId")), name)
    )


def _stored_at(kind: str, attachment_id: str, name: str) -> str | None:
    found = _ID.fullmatch(attachment_id)
    if found and kind == "image":
        return f"{STORE}/objects/{found[2]}/{found[1]}"
    if found and kind == "file" and _FILE_NAME.fullmatch(name):
        return f"{STORE}/files/{found[2]}/{found[1]}/{name}"
    return None
