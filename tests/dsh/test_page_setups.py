"""dsh's page with our installation changing or broken, beside another dsh, and on dsh 0.1.5."""

import json
import shutil
from urllib.parse import parse_qs, urlsplit

import psutil
import pytest

from ctxtray.connection.install import connect, disconnect
from ctxtray.paths import own_home
from tests.support.browser import (
    BROWSER_FIX_ROW,
    BUTTON,
    RECEIPT,
    expect,
    expect_page,
    log_in,
    needs_browser,
    show,
)
from tests.support.harness import wait_for

pytestmark = [pytest.mark.dsh, *needs_browser]


def page_urls(rig):
    return [engine.page_url for engine in rig.engines() if engine.page_url]


def test_the_page_outlives_whatever_happens_to_our_files(own, browser):
    (client,) = own.home.shared.glob("page-*/client.js")
    client.unlink()  # with a row of its own, this would stop dsh from starting
    dsh = own.start("web", rows=[BROWSER_FIX_ROW])
    session = dsh.new()
    session.say("Hello")
    tab = log_in(browser, dsh)
    button = tab.locator(BUTTON)
    show(tab, dsh, session.id)  # the engine has mended the part
    assert "ctxtray" in dsh.front_page()

    client.write_text("throw new Error(")
    expect(button).to_be_hidden()
    tab.reload()
    expect_page(tab)
    connect(own.home)
    expect(button).to_be_visible()

    launch = own.home.shared / "engine.json"
    launch.write_text(json.dumps(json.loads(launch.read_text()) | {"command": ["deleted-python"]}))
    expect(tab.locator(f"{BUTTON}[data-phase=grey][title*=deleted-python]")).to_be_visible()
    button.click(force=True)
    expect(tab.locator(RECEIPT)).to_contain_text("ctxtray doctor")

    disconnect(own.home)
    expect(button).to_be_hidden()
    connect(own.home)
    expect(button).to_be_visible()

    shutil.rmtree(own.home.shared, ignore_errors=True)
    expect(button).to_be_hidden()
    tab.reload()
    expect_page(tab)
    assert session.say("Still there?") == "completed"
    tab.context.close()


def test_open_goes_to_the_dsh_that_has_the_session_and_shows_no_token(own, ctxtray):
    servers = {name: own.start("web") for name in ("first", "second")}
    for name, dsh in servers.items():
        dsh.new(name).say("Hello")
    wait_for(lambda: [len(each.sessions) for each in own.engines() if each.page_url] == [1, 1])
    for name, dsh in servers.items():
        assert ctxtray("open", name, "--print").output == f"{dsh.origin}/#ctxtray={name}\n"

    seen = [ctxtray(*line).output for line in (["doctor"], ["status", "--json"], ["connect"])]
    for engine in own.engines():
        process = psutil.Process(engine.pid)
        seen += [*process.cmdline(), *process.environ().values()]
    for dsh in servers.values():
        dsh.close()  # so that no file goes while we read
    files = [*own.home.shared.rglob("*"), *own_home().rglob("*")]
    written = [path for path in files if path.is_file() and path.suffix != ".lock"]
    seen += [path.read_text("latin-1") for path in written]
    for dsh in servers.values():
        (token,) = parse_qs(urlsplit(dsh.printed_address).query)["token"]
        assert token not in "".join(seen)


def test_an_older_dsh_gets_no_part(own, ctxtray):
    dsh = own.start("0.1.5 web")
    wait_for(own.engines)
    assert page_urls(own) == []
    assert "ctxtray" not in dsh.front_page()
    assert "needs `dsh web`, version 0.2" in ctxtray("doctor").output
