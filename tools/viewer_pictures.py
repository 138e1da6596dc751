"""Make the viewer's pictures from `ctxtray viewer`, running under Xvfb on an invented session.

Run from the top of the checkout:  python -m tools.viewer_pictures [en|zh]
It needs Xvfb, openbox, xdotool and ImageMagick, and looks best with the font Inter.
"""

import time

from ctxtray.paths import DshHome
from tests.support.desktop import X11, stop
from tools.pictures import WINDOW_COLORS, capture, start, studio
from tools.viewer_story import MAIN, write_story

_NO_FRAMES = """\
<openbox_config xmlns="http://openbox.org/3.4/rc">
  <theme><keepBorder>no</keepBorder></theme>
  <applications><application class="*"><decor>no</decor></application></applications>
</openbox_config>
"""
_LOADING_SECONDS = 4


def main() -> None:
    with studio(__doc__) as (folder, language):
        write_story(DshHome(folder / "dsh"), language)
        config = folder / ".config" / "openbox"
        config.mkdir(parents=True)
        (config / "rc.xml").write_text(_NO_FRAMES)
        with X11(folder, (2600, 1900)) as desktop:
            desktop.run("xdotool", "mousemove", "0", "0")
            for scheme in WINDOW_COLORS:
                viewer = start(desktop, scheme, "viewer", MAIN)
                time.sleep(_LOADING_SECONDS)
                capture(desktop, " – ", f"viewer-{scheme}", language)
                stop(viewer)


if __name__ == "__main__":
    main()
