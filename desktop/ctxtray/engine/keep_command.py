"""/keep: adding, listing and removing keeps from inside dsh.

A keep is a standing instruction, which the model gets in every request.
"""

import re

from ctxtray.engine.hook_context import HookContext
from ctxtray.engine.protocol import Directive
from ctxtray.errors import CtxtrayError
from ctxtray.files import explain
from ctxtray.i18n import N_, _
from ctxtray.notes.keep_editing import KeepEditor

_USAGE = N_("Type /keep TEXT, /keep --project TEXT, /keep list or /keep remove N.")
_PROJECT_FLAG = re.compile(
    r"""
    \A (add\s+)? (--|[–—]) project (\s+|\Z)  # at the start; some keyboards turn -- into a dash
    | \s --project \Z                        # or at the end
    """,
    re.IGNORECASE | re.VERBOSE,
)
_LIST = re.compile(r"|list|ls", re.IGNORECASE)  # /keep alone lists too
_REMOVE = re.compile(r"(?:remove|delete|rm)\s*#?(\d{1,9})\.?", re.IGNORECASE)  # remove #2
# What was surely meant as a command must not be saved as a keep. "Remove dead code" is a keep.
_MISTYPED = re.compile(
    r"""
    (remove|delete|rm|clear|list) (\s+all | [\s\d#,.-]*)  # "clear all", or "remove 1, 2"
    | add | help | \?
    | --?[a-z].*                                          # an unknown option
    """,
    re.IGNORECASE | re.DOTALL | re.VERBOSE,
)


def run(context: HookContext, typed: str) -> Directive:
    """Do what the words after /keep ask for."""
    editor = KeepEditor(context.loaded.home, context.settings, context.session)
    words, flag_count = _PROJECT_FLAG.subn("", typed.strip())
    for_project = flag_count > 0
    removal = _REMOVE.fullmatch(words)
    try:
        if removal:
            return Directive(reply="✅ " + editor.remove(int(removal[1])))
        if _LIST.fullmatch(words) and (words or not for_project):
            none = _("This session has no keeps.") + " " + _(_USAGE)
            return Directive(reply=editor.numbered() or none)
        if _MISTYPED.fullmatch(words):
            return Directive.failure(_("Nothing was kept or removed.") + " " + _(_USAGE))
        return Directive(reply="✅ " + editor.add(words, "project" if for_project else "session"))
    except (CtxtrayError, OSError) as error:
        return Directive.failure(explain(error))
