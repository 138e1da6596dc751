"""The engine's surroundings: its dsh, its settings, and whether they allow it to act.

An engine that may not act "only watches". It keeps running and answering, but it changes no session
and offers no tools, so dsh behaves as if Context Tray were not installed.
"""

from threading import Thread

from ctxtray.connection import install
from ctxtray.connection.dsh_facts import DshFacts
from ctxtray.connection.old_plugins import find_old_plugins
from ctxtray.i18n import _, set_language
from ctxtray.paths import DshHome
from ctxtray.rules.wording import reasons
from ctxtray.settings import Settings
from ctxtray.settings.file import LiveSettings


class Environment:
    """What the engine knows about its dsh and its settings. `Engine` keeps it up to date."""

    def __init__(self, home: DshHome) -> None:
        self.home = home
        self.profile = ""
        """The name of the profile that dsh was started with, such as `web`."""
        self.dsh = DshFacts()
        self.has_old_bridge = False
        """Whether the bridge that started this engine belongs to another release."""
        self._live_settings = LiveSettings()
        self._had_valid_settings = False
        self._setup_problem: str | None = None
        set_language(self.settings.language)

    @property
    def settings(self) -> Settings:
        """The settings as they were last read without an error."""
        return self._live_settings.current

    def refresh_settings(self) -> None:
        """Read the settings file again if it has changed, and apply what is new."""
        had_page_button = self.settings.page_button
        changed = self._live_settings.refresh()
        if changed:
            set_language(self.settings.language)
        if self.settings.page_button != had_page_button:
            # Add or remove the button's files, without making dsh wait for its answer.
            Thread(target=install.refresh, args=[self.home], daemon=True).start()
        if self._live_settings.error is None:
            self._had_valid_settings = True

    def check_setup(self, clashes: list[str]) -> None:
        """Look for a problem in dsh's setup that keeps the engine from acting, and remember it.

        `clashes` are the names that dsh would not register for us because another plugin has them,
        such as `tools/ctx_notes`.
        """
        # `ctxtray disconnect` deletes the bridge's file, but a running dsh may keep it loaded.
        if not self.home.bridges():
            self._setup_problem = _(reasons.NOT_CONNECTED)
            return

        old_plugins = [each for each in find_old_plugins(self.home) if each.profile == self.profile]
        tools = [clash.removeprefix("tools/") for clash in clashes if clash.startswith("tools/")]
        if old_plugins:
            self._setup_problem = str(old_plugins[0])  # a sentence on how to remove it
        elif tools:
            self._setup_problem = _(reasons.TOOL_CLASH).format(name=tools[0])
        else:
            self._setup_problem = None

    def why_only_watching(self) -> str | None:
        """Return a sentence that says why the engine only watches, or None if it may act."""
        settings = self.settings
        if not self._had_valid_settings:  # for all we know, the file says `enabled = false`
            return self._live_settings.error
        if self.has_old_bridge:
            return _(reasons.OLD_BRIDGE)
        if not settings.enabled:
            return _(reasons.SWITCHED_OFF)
        if settings.profiles is not None and self.profile not in settings.profiles:
            return _(reasons.PROFILE_LEFT_OUT).format(profile=self.profile)
        return self._setup_problem
