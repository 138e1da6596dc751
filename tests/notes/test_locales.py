"""A note's title is the same text in every locale."""

import os
import subprocess
import sys

from ctxtray.notes.notebook import Notebook
from ctxtray.settings import Settings
from tests.support.platforms import linux_only

TITLE = "计划 ✅"
APPEND = f"""
import sys
from ctxtray.notes.notebook import Notebook
from ctxtray.paths import DshHome
from ctxtray.settings import Settings

assert sys.getfilesystemencoding() == "ascii"
notebook = Notebook(DshHome.at(sys.argv[1]), Settings(), "s1")
notebook.write({TITLE!a}, "Second.", append=True)
notebook.write({TITLE!a} * 2, "New.")
"""


@linux_only("file names that follow the locale")
def test_a_title_that_the_locale_cannot_spell(home):
    notebook = Notebook(home, Settings(), "s1")
    notebook.write(TITLE, "First.")
    subprocess.run(
        [sys.executable, "-X", "utf8=0", "-c", APPEND, home.root],
        env={**os.environ, "LC_ALL": "C"},
        check=True,
    )
    assert {note.title: note.text() for note in notebook.notes()} == {
        TITLE: "First.\nSecond.",
        TITLE * 2: "New.",
    }
