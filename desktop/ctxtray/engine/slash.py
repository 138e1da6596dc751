"""The slash commands that we add to dsh, such as /rollover and /keep.

`definitions` lists them for the bridge to register, and `run` answers one that the user has typed.
None of them calls a model, except that /handoff asks the agent to write a file.
"""

import re

from msgspec.structs import replace

from ctxtray.commands.inbox import Command, Inbox, RolloverCommand, new_command
from ctxtray.engine import inbox_handlers, keep_command, skills
from ctxtray.engine.hook_context import HookContext
from ctxtray.engine.protocol import Directive, SlashCommand
from ctxtray.errors import CtxtrayError
from ctxtray.files import explain
from ctxtray.i18n import _
from ctxtray.logs.dialect import Json
from ctxtray.rules.carry.inputs import checked_focus
from ctxtray.rules.diagnosis.checkup import diagnose
from ctxtray.rules.wording.diagnosis import prescription_text, report_text
from ctxtray.rules.wording.notices import Notice
from ctxtray.settings import Settings

# The start of an option, such as "-f" or "--preview". Some keyboards turn -- into a long dash.
_OPTION = re.compile(r"(--?|[–—])[a-z]")


def definitions(settings: Settings) -> list[Json]:
    """Return the commands as the bridge registers them.

    dsh's page takes words after a command's name only if the command has a hint for them.
    """
    commands: list[Json] = [
        {
            "name": "rollover",
            "description": _("Open a fresh context window, with no model call"),
            "input": {"hint": _("[what to focus on]")},
        },
        {
            "name": "smart-compact",
            "description": _("The same as /rollover"),
            "input": {"hint": _("[what to focus on]")},
        },
        {
            "name": "keep",
            "description": _("Set a standing instruction for this session or its project"),
            "input": {"hint": _("[TEXT, --project TEXT, list, or remove N]")},
        },
    ]
    if settings.enable_commands:
        commands += [
            {
                "name": "handoff",
                "description": _("Have the agent write CHECKPOINT.md"),
                "input": {"hint": _("[resume, or other words for the agent]")},
            },
            {"name": "pressure", "description": _("What to do about the context window now")},
            {"name": "diagnose", "description": _("A full check-up of the context window")},
        ]
    return commands


def run(context: HookContext, slash: SlashCommand) -> Directive:
    """Run a slash command, and return a directive whose `reply` dsh shows to the user."""
    try:
        return _dispatch(context, slash)
    except (CtxtrayError, OSError) as error:
        has_rolled_over = slash.outcome and not slash.outcome.error
        if has_rolled_over:  # only the receipt could not be saved
            return Directive(reply=_window_opened_reply(context.session.window_no))
        return Directive.failure(explain(error))


def _dispatch(context: HookContext, slash: SlashCommand) -> Directive:
    if slash.name in ("rollover", "smart-compact"):
        return _rollover(context, slash)
    if slash.name == "keep":
        return keep_command.run(context, slash.input)
    if slash.name == "handoff":
        return _handoff(context, slash)
    status = context.status
    diagnosis = diagnose(context.session, status, connected=True)
    if slash.name == "pressure":
        return Directive(reply=prescription_text(diagnosis))
    return Directive(reply=report_text(diagnosis, status))


def _rollover(context: HookContext, slash: SlashCommand) -> Directive:
    """Run /rollover, which takes two calls.

    The first returns the order for the rollover in `directive.cut`. The bridge carries that out
    and asks again with `slash.outcome`, and the second call returns the receipt.
    """
    focus = checked_focus(slash.input)
    if _OPTION.match(focus):  # there is no undo, so "--preview" must not roll over
        message = _("Not run: /rollover takes only a focus. `ctxtray rollover` has the options.")
        return Directive.failure(message)
    command = new_command("rollover", context.loaded.id, context.session.window_no, focus=focus)
    command = replace(command, id=slash.command_id)
    if slash.outcome:  # the rollover may have been made for a click that was waiting already
        for waiting in Inbox(context.loaded.home).pending():
            if isinstance(waiting, RolloverCommand) and waiting.compaction_id == slash.outcome.id:
                command = waiting
                break
    queued_reply = _("Queued: the window rolls over at the agent's next step.")
    directive = _through_inbox(context, command, queued_reply)
    if directive.cut:  # the bridge shows this if it rolls over and then gets no second answer
        directive.reply = _window_opened_reply(command.window_no + 1)
    return directive


def _window_opened_reply(window_no: int) -> str:
    return "✅ " + _("Window #{number} opened.").format(number=window_no)


def _handoff(context: HookContext, slash: SlashCommand) -> Directive:
    """Run /handoff. Any words after it, such as "resume", are only passed on to the agent."""
    words = slash.input.strip()
    if words:
        text = f"[ctxtray] The person typed: /handoff {words}\n\n{skills.handoff()}"
        followup = context.as_message(Notice("handoff", "/handoff", text))
        return Directive(reply="✅ " + _("Passed on to the agent."), followup=followup)
    # In an empty session, the agent would overwrite the CHECKPOINT.md that it was meant to resume.
    if context.session.blank:
        message = _("There is nothing to hand off yet. To take over, type /handoff resume.")
        return Directive.failure(message)
    command = new_command("handoff", context.loaded.id, context.session.window_no)
    command = replace(command, id=slash.command_id)
    return _through_inbox(context, command, _("The agent is asked to write CHECKPOINT.md."))


def _through_inbox(context: HookContext, command: Command, queued_reply: str) -> Directive:
    """Put a command into the inbox and run it, so that it shows in the tray and survives a crash.

    The reply is the command's receipt, or `queued_reply` if the command has to wait.
    """
    inbox = Inbox(context.loaded.home)
    if not inbox.receipt(command.id):  # a command that has been answered must not run again
        command = inbox.submit(command)
    directive = inbox_handlers.carry_out(context) or Directive()
    receipt = inbox.receipt(command.id)
    if receipt:
        directive.reply = str(receipt)
        directive.failed = not receipt.ok
    else:
        directive.reply = f"✅ {queued_reply}"
    return directive
