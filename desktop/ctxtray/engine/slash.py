"""The slash commands. None of them calls a model, except that /handoff asks the agent to write."""

from msgspec.structs import replace

from ctxtray.commands.inbox import Action, Command, Inbox, RolloverCommand, new_command
from ctxtray.engine import inbox_handlers, skills
from ctxtray.engine.hook_context import HookContext
from ctxtray.engine.protocol import Directive, SlashCommand
from ctxtray.errors import CtxtrayError
from ctxtray.files import explain
from ctxtray.i18n import _
from ctxtray.logs.dialect import Json
from ctxtray.notes.keep_editing import add_to, kept_message
from ctxtray.notes.keeps import Keeps
from ctxtray.rules.carry.inputs import checked_focus
from ctxtray.rules.diagnosis.checkup import diagnose
from ctxtray.rules.policy.automatic import Notice
from ctxtray.rules.wording.diagnosis import prescription_text, report_text
from ctxtray.settings import Settings


def definitions(settings: Settings) -> list[Json]:
    commands = [
        _define(
            "smart-compact",
            _("Open a fresh context window, with no model call"),
            _("[what to focus on]"),
        )
    ]
    commands.append(
        _define("keep", _("Carry an instruction into every new window"), _("[the instruction]"))
    )
    if settings.enable_commands:
        commands += [
            _define(
                "handoff",
                _("Have the agent write CHECKPOINT.md"),
                _("[resume, or other words for the agent]"),
            ),
            _define("pressure", _("What to do about the context window now")),
            _define("diagnose", _("A full check-up of the context window")),
        ]
    return commands


def _define(name: str, description: str, hint: str = "") -> Json:
    """dsh's page runs a line with words after the name as a command only if the command has a hint for them."""
    return {"name": name, "description": description, **({"input": {"hint": hint}} if hint else {})}


def run(context: HookContext, slash: SlashCommand) -> Directive:
    if slash.name == "smart-compact":
        return _smart_compact(context, slash)
    if slash.name == "keep":
        return _keep(context, slash.input)
    if slash.name == "handoff" and (
        words := slash.input.strip()
    ):  # such as "resume", which must write nothing
        notice = Notice(
            "handoff",
            "/handoff",
            f"[ctxtray] The person typed: /handoff {words}\n\n{skills.handoff()}",
        )
        return Directive(
            reply="✅ " + _("Passed on to the agent."), followup=context.message(notice)
        )
    if slash.name == "handoff":
        return _through_inbox(
            context,
            _command(context, slash, "handoff"),
            _("The agent is asked to write CHECKPOINT.md."),
        )
    status = context.status
    diagnosis = diagnose(context.session, status, connected=True)
    return Directive(
        reply=prescription_text(diagnosis)
        if slash.name == "pressure"
        else report_text(diagnosis, status)
    )


def _smart_compact(context: HookContext, slash: SlashCommand) -> Directive:
    try:
        command = _command(context, slash, "rollover", focus=checked_focus(slash.input))
    except CtxtrayError as error:
        return Directive.failure(str(error))
    if slash.outcome:  # the cut may have been made for a click that was waiting already
        rollovers = (
            found
            for found in Inbox(context.loaded.home).pending()
            if isinstance(found, RolloverCommand)
        )
        command = next(
            (found for found in rollovers if found.compaction_id == slash.outcome.id), command
        )
    directive = _through_inbox(
        context, command, _("Queued: the window rolls over at the agent's next step.")
    )
    if directive.cut:  # the bridge says this if it makes the cut and then gets no answer
        directive.reply = "✅ " + _("Window #{number} opened.").format(number=command.window_no + 1)
    return directive


def _keep(context: HookContext, text: str) -> Directive:
    """With no words it lists the keeps."""
    keeps = Keeps(context.loaded.home, context.settings, context.session)
    if not text.strip() and (texts := keeps.texts()):
        return Directive(
            reply="\n".join(f"{number}. {kept}" for number, kept in enumerate(texts, 1))
        )
    try:
        return Directive(
            reply="✅ " + kept_message(add_to(keeps, context.session, context.settings, text))
        )
    except (CtxtrayError, OSError) as error:
        return Directive.failure(explain(error))


def _command(context: HookContext, slash: SlashCommand, action: Action, **options: str) -> Command:
    command = new_command(action, context.loaded.id, context.session.window_no, **options)
    return replace(command, id=slash.command_id)


def _through_inbox(context: HookContext, command: Command, queued: str) -> Directive:
    """The same path as the button, so that the command shows in the tray and survives a crash."""
    inbox = Inbox(context.loaded.home)
    if not inbox.receipt(command.id):
        command = inbox.submit(command)
    directive = inbox_handlers.carry_out(context) or Directive()
    receipt = inbox.receipt(command.id)
    directive.reply, directive.failed = (
        (str(receipt), not receipt.ok) if receipt else (f"✅ {queued}", False)
    )
    return directive
