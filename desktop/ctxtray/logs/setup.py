"""Reading from a log how its session is set up: preset, model, permissions and plan mode.

`ctxtray continue` uses this to give a new session the same setup as the old one. The events are
interpreted as dsh 0.2.1rc2 interprets them, in `agentPresetProjectionDefinition`,
`applyModelSelectionProjection` and `applyPermissionEvent`.
"""

from contextlib import suppress
from typing import Any

import msgspec
from msgspec import Struct

from ctxtray.logs import events as ev
from ctxtray.logs.decode import parse
from ctxtray.logs.discovery import LogFile
from ctxtray.logs.follow import Cursor, read_rows

# For each type of event, the field that it sets. Its data and `Permissions` use the same name.
_PERMISSION_FIELDS = {
    "permission/preset": "preset",
    "sandbox/mode": "mode",
    "approval/policy": "policy",
}


class Model(Struct, frozen=True, rename="camel", omit_defaults=True):
    """A model as dsh selects it."""

    provider: str
    model: str
    reasoning_effort: str | None = None


class Permissions(Struct, frozen=True):
    """What the agent may do: the sandbox's mode, the approval policy, and their preset."""

    mode: str
    policy: str
    preset: str | None = None


class Setup(Struct):
    """The settings of a session's next request. None means that the log does not say."""

    preset: str | None = None
    """The agent's preset, as opposed to that of its permissions."""
    model: Model | None = None
    permissions: Permissions | None = None
    plan_mode: bool = False
    """Whether the agent may only plan, until the person approves."""


def read_setup(log: LogFile) -> Setup:
    """Read a whole log, and return the setup at its end. A damaged log gives no permissions."""
    setup = Setup()
    pending_model = None  # a model that the person chose, and that no request has used yet
    permissions: dict[str, Any] = {}
    is_intact = True
    cursor = Cursor()
    for event, line in read_rows(log, cursor):
        # An event with an unexpected shape is skipped.
        with suppress(LookupError, TypeError, msgspec.ValidationError):
            match event:
                case ev.Break():
                    is_intact = False
                case ev.Header():
                    setup.preset = msgspec.convert(parse(line)["agentPreset"], str)
                case ev.Other(type="agent-preset/selected"):
                    setup.preset = msgspec.convert(parse(line)["data"]["agentPreset"], str)
                case ev.Other() if event.type in _PERMISSION_FIELDS:
                    field = _PERMISSION_FIELDS[event.type]
                    permissions.pop(field, None)  # an unreadable value must not leave an older one
                    permissions[field] = parse(line)["data"][field]
                case ev.Other(type="plan/mode"):
                    setup.plan_mode = msgspec.convert(parse(line)["data"]["active"], bool)
                case ev.ModelSelected():
                    pending_model = msgspec.convert(parse(line)["data"], Model)
                case ev.RequestHeader():
                    setup.model = _model_of(parse(line)["data"]["header"])
                    if setup.model == pending_model:
                        pending_model = None
    setup.model = pending_model or setup.model
    was_read_to_end = cursor.bad_tail is None
    if is_intact and was_read_to_end:  # a lost event may have taken a permission away
        with suppress(msgspec.ValidationError):
            setup.permissions = msgspec.convert(permissions, Permissions)
    return setup


def _model_of(header: dict[str, Any]) -> Model:
    """Return a request's model, with no reasoning effort if that was only the default."""
    model = msgspec.convert(header["config"], Model)
    if header.get("adapterDefaults", {}).get("reasoningEffort"):
        return Model(model.provider, model.model)
    return model
