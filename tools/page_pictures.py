"""Make the pictures of our part of dsh's page, with real dsh, a scripted model and Chromium.

Run from the top of the checkout:  python -m tools.page_pictures [en|zh]
"""

from ctxtray.connection.install import connect
from ctxtray.live.tray_state import TrayState, save_state
from ctxtray.paths import DshHome
from tests.support.browser import BROWSER_FIX_ROW, BUTTON, NOTICE, chromium, expect, log_in, show
from tests.support.harness import Rig
from tests.support.tray import fill
from tools.pictures import IMAGES, MODEL, SCALE, WINDOW_COLORS, studio

_LOCALES = {"en": "en-US", "zh": "zh-CN"}
_MARGIN = 16


def main() -> None:
    with studio(__doc__) as (folder, language):
        home = DshHome(folder / "dsh")
        connect(home)
        with Rig(home) as rig, chromium() as browser:
            dsh = rig.start("web", windows={MODEL: 200_000}, model=MODEL, rows=[BROWSER_FIX_ROW])
            session = dsh.new()
            fill(rig, session, 80, size=36_000)
            fill(rig, session, 86, size=12_000)
            tab = log_in(browser, dsh, locale=_LOCALES[language], device_scale_factor=SCALE)
            show(tab, dsh, session.id)
            suffix = "" if language == "en" else f"-{language}"
            for scheme in WINDOW_COLORS:
                tab.emulate_media(color_scheme=scheme)
                save_state(TrayState())  # so that the notice's minute starts again
                expect(tab.locator(NOTICE)).to_be_visible()
                tab.wait_for_timeout(2000)  # for the theme
                notice = tab.locator(NOTICE).bounding_box()
                button = tab.locator(BUTTON).bounding_box()
                clip = {
                    "x": notice["x"] - _MARGIN,
                    "y": notice["y"] - _MARGIN,
                    "width": notice["width"] + 2 * _MARGIN,
                    "height": button["y"] + button["height"] - notice["y"] + 2 * _MARGIN,
                }
                tab.screenshot(path=IMAGES / f"page-{scheme}{suffix}.png", clip=clip)


if __name__ == "__main__":
    main()
