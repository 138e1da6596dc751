"""Messages that tell the user why the engine did not act, or gave up.

They are only marked for translation here. Pass each through `_` before showing it.
"""

from ctxtray.i18n import N_

# The engine only watches.
OLD_BRIDGE = N_(
    "Context Tray was updated while dsh was running, so dsh uses its own summary for now. "
    "Restart dsh."
)
SWITCHED_OFF = N_("The engine is switched off. Set enabled = true.")
PROFILE_LEFT_OUT = N_("The profile {profile} is not in the profiles setting.")
NOT_CONNECTED = N_("Not connected to dsh. Run `ctxtray connect`.")
TOOL_CLASH = N_(
    "dsh refused the tool {name}, so Context Tray only watches. Remove the plugin that offers it, "
    "such as dsh-smart-compact or dsh-context-ops, and restart dsh."
)

# The session's log cannot be used.
NO_LOG = N_("The session has no log under {path}.")
DSH_TOO_OLD = N_("This dsh is too old for a rollover. Update it to 0.1.5 or later.")
LOG_BEHIND = N_("dsh has not saved the session's latest events. Check that its disk has room.")

# Automatic rollover is paused for one session.
UNKNOWN_WINDOW = N_("The window is unknown. Add a realWindows entry for the model.")
FALSE_COUNTS = N_(
    "The provider's token counts are missing or false, so this window is left to dsh's own "
    "compaction."
)
NO_ROOM = N_(
    "Automatic rollover stands down for this session: its line ({line:,} tokens) leaves no room "
    "above the system prompt, tools and anchor ({needed:,}). Lower the model's maxTokens, or use "
    "a larger window."
)
NO_PROGRESS = N_(
    "Automatic rollover has stopped for this session: windows followed each other with no "
    "progress. Look at what the agent repeats, and tell it how to go on."
)
ROLLOVERS_FAIL = N_("Rollovers keep failing, so this window is left to dsh's own compaction.")

# Recovery gives up.
STILL_TOO_LARGE = N_(
    "The provider refuses the request, and a rollover cannot shrink it. Shorten the prompt, or "
    "hand off."
)
SILENT_TURNS = N_(
    "{count} turns in a row ended on max-tokens with nothing said, so the session was left alone. "
    "Raise maxTokens or lower the reasoning effort, then send a message."
)

# No new session can be made.
NEEDS_WEB = N_(
    "Not run: only `dsh web` can make a new session. Start it, or use `ctxtray handoff`."
)

# The engine itself was at fault.
CRASHED = N_("The engine met an error, {cause}, and left that step to dsh. Please report it.")
WAS_DOWN = N_(
    "The engine was down ({cause}), and dsh used its own compaction. It is running again."
)
WAS_LATE = N_(
    "The engine answered too late, so dsh summarised the session itself. Nothing is lost from the "
    "archive. If it happens again, check whether the computer is overloaded."
)

# A trim is refused.
NOTHING_TRIMMED = N_("Nothing was trimmed: {reason}")
SIGNED_THINKING = N_(
    "this provider signs the model's thinking, and refuses it once an earlier message has "
    "changed. Roll over instead."
)
NO_SUCH_SEQ = N_("this session has no seq {seq}.")
NOT_IN_WINDOW = N_("seq {seq} is no message of the live window.")
NOT_A_RESULT = N_("seq {seq} is no tool result.")
TRIMMED_ALREADY = N_("seq {seq} is trimmed already.")
TOO_SHORT_TO_TRIM = N_("seq {seq} is no longer than the line that would replace it.")
