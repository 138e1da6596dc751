"""The slash command /keep, which adds, lists and removes keeps from inside dsh.

A keep is a standing instruction, which the model gets in every request.

  /keep Never push            Add a keep for this session.
  /keep --project Use tabs    Add a keep for every session in this folder.
  /keep list                  List the keeps with their numbers.
  /keep remove 2              Remove one.
"""

import re

from ctxtray.engine.hook_context import HookContext
from ctxtray.engine.protocol import Directive
from ctxtray.i18n import N_, _
from ctxtray.notes.keep_editing import KeepEditor

_USAGE = N_("Type /keep TEXT, /keep --project TEXT, /keep list or /keep remove N.")
_PROJECT_FLAG = re.compile(
    r"""
    \A (add\s+)? (--|[–—]) project (\s+|\Z)  # at the start, also as in `ctxtray keep add`
    | \s (--|[–—]) project \Z                # or at the end; some keyboards turn -- into a dash
    """,
    re.IGNORECASE | re.VERBOSE,
)
_LIST = re.compile(r"list|ls", re.IGNORECASE)
_REMOVE = re.compile(r"(?:remove|delete|rm)\s*#?(?P<number>\d{1,9})\.?", re.IGNORECASE)  # remove #2
# Text that is no valid command, but was surely meant as one. It must not be saved as a keep.
# "Remove dead code" and "add a test for each fix" are keeps, and do not match.
_MISTYPED = re.compile(
    r"""
    (remove|delete|rm|clear|list) (\s+all | [\s\d#,.-]*)  # "clear all", or "remove 1, 2"
    | add | help | \?
    | --?[a-z].*                                          # an unknown option
    """,
    re.IGNORECASE | re.DOTALL | re.VERBOSE,
)


def run(context: HookContext, typed: str) -> Directive:
    """Run /keep, where `typed` is the text after it. May raise CtxtrayError or OSError."""
    editor = KeepEditor(context.loaded.home, context.settings, context.session)
    words, flag_count = _PROJECT_FLAG.subn("", typed.strip())
    for_project = flag_count > 0

    removal = _REMOVE.fullmatch(words)
    if removal:
        return Directive(reply="✅ " + editor.remove(int(removal["number"])))
    is_bare = not words and not for_project
    if is_bare or _LIST.fullmatch(words):
        no_keeps = _("This session has no keeps.") + " " + _(_USAGE)
        return Directive(reply=editor.numbered() or no_keeps)
    if _MISTYPED.fullmatch(words):
        return Directive.failure(_("Nothing was kept or removed.") + " " + _(_USAGE))
    return Directive(reply="✅ " + editor.add(words, "project" if for_project else "session"))
