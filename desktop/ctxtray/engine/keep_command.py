"""/keep: adding, listing and removing keeps from inside dsh."""

import re

from ctxtray.engine.hook_context import HookContext
from ctxtray.engine.protocol import Directive
from ctxtray.errors import CtxtrayError
from ctxtray.files import explain
from ctxtray.i18n import N_, _
from ctxtray.notes.keep_editing import KeepEditor

_USAGE = N_("Type /keep TEXT, /keep --project TEXT, /keep list or /keep remove N.")
# Some keyboards turn two hyphens into a dash.
_PROJECT_FLAG = re.compile(r"\A(add\s+)?(--|[–—])project(\s+|\Z)|\s--project\Z", re.IGNORECASE)
_LIST = re.compile(r"|list|ls", re.IGNORECASE)
_REMOVE = re.compile(r"(?:remove|delete|rm)\s*#?(\d{1,9})\.?", re.IGNORECASE)
# What was surely meant as a command must not become a rule. "Remove dead code" is a rule.
_MISTYPED = re.compile(
    r"(remove|delete|rm|clear|list)(\s+all|[\s\d#,.-]*)|add|help|\?|--?[a-z].*",
    re.IGNORECASE | re.DOTALL,
)


def run(context: HookContext, typed: str) -> Directive:
    """Do what the words after /keep ask for."""
    editor = KeepEditor(context.loaded.home, context.settings, context.session)
    words, flags = _PROJECT_FLAG.subn("", typed.strip())
    removal = _REMOVE.fullmatch(words)
    try:
        if removal:
            return Directive(reply="✅ " + editor.remove(int(removal[1])))
        if _LIST.fullmatch(words) and (words or not flags):
            none = _("This session has no keeps.") + " " + _(_USAGE)
            return Directive(reply=editor.numbered() or none)
        if _MISTYPED.fullmatch(words):
            return Directive.failure(_("Nothing was kept or removed.") + " " + _(_USAGE))
        return Directive(reply="✅ " + editor.add(words, "project" if flags else "session"))
    except (CtxtrayError, OSError) as error:
        return Directive.failure(explain(error))
