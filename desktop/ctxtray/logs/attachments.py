"""Describing the images and files that are attached to messages, and where dsh stores them."""

import json
import re

from msgspec import Struct

from ctxtray.logs.events import Block

STORE = "attachments/v1"
"""The folder of attachments in a dsh home.

Its layout is that of `normalizedImagePath` and `storedFilePath` in dsh's attachment-local.
"""

_ID = re.compile(r"sha256:([0-9a-f]{64})")
# A name that cannot lead out of its folder: not "." or "..", and with no separator or drive.
_FILE_NAME = re.compile(r"(?!\.\.?\Z)[^/\\:\x00-\x1f]+")


class Attachment(Struct, frozen=True):
    """An image, a file, or any other block that is not text."""

    kind: str
    name: str
    description: str
    """Its kind, name, type and size in one line."""
    stored_at: str | None
    """Its path relative to the dsh home, or None if it is not something that dsh stores."""


def attachment_of(block: Block) -> Attachment:
    """Return the Attachment that a block of type `opaque` stands for."""
    fields = json.loads(block.text)
    if isinstance(fields.get("attachment"), dict):
        fields |= fields["attachment"]
    facts = [str(fields[key]) for key in ("name", "toolName", "mediaType") if fields.get(key)]
    if "width" in fields and "height" in fields:
        facts.append(f"{fields['width']}×{fields['height']}")
    if isinstance(fields.get("bytes"), int):
        facts.append(f"{fields['bytes']:,} bytes")
    name = str(fields.get("name") or "")
    description = f"{block.name}: {', '.join(facts)}" if facts else block.name
    stored_at = _stored_at(block.name, str(fields.get("attachmentId")), name)
    return Attachment(block.name, name, description, stored_at)


def _stored_at(kind: str, attachment_id: str, name: str) -> str | None:
    """Return an attachment's path relative to the dsh home, or None if it cannot have one.

    The id and the name come from the log, so both are checked before they become part of a path.
    """
    found = _ID.fullmatch(attachment_id)
    if not found:
        return None
    digest = found[1]
    if kind == "image":
        return f"{STORE}/objects/{digest[:2]}/{digest}"
    if kind == "file" and _FILE_NAME.fullmatch(name):
        return f"{STORE}/files/{digest[:2]}/{digest}/{name}"
    return None
