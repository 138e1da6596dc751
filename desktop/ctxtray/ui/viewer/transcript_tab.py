"""The open window's transcript under the pressure chart, whole or as conversation only."""

from PySide6.QtGui import QIcon
from PySide6.QtWidgets import QCheckBox, QWidget

from ctxtray.archive.outline import Item
from ctxtray.archive.steps import Step, ToolRun, conversation
from ctxtray.i18n import _
from ctxtray.paths import resource
from ctxtray.ui.common.formats import key_names
from ctxtray.ui.common.layout import column, padded, row
from ctxtray.ui.common.theme import GRID
from ctxtray.ui.common.widgets import rule, tooltip_text
from ctxtray.ui.viewer.chart import Chart
from ctxtray.ui.viewer.command_sender import CommandSender
from ctxtray.ui.viewer.keep_dialog import keep_command
from ctxtray.ui.viewer.seq_dialogs import RawDialog
from ctxtray.ui.viewer.session import NavigationTarget, OpenSession
from ctxtray.ui.viewer.transcript.commands import CardCommand
from ctxtray.ui.viewer.transcript.view import Transcript
from ctxtray.ui.viewer.widgets import named
from ctxtray.viewer_backend.overview import Overview
from ctxtray.viewer_backend.shapes import Card, Source, SubagentLink, WindowLink
from ctxtray.viewer_backend.subagents import find_subagent


class ConversationSwitch(QCheckBox):
    """Turns conversation only on and off."""

    def __init__(self) -> None:
        super().__init__()
        self.setToolTip(
            tooltip_text(
                _("Fold each run of tool steps into one line.") + "  " + key_names("Ctrl+T")
            )
        )
        named(self, _("Conversation only")).set_narrow(False)

    def set_narrow(self, narrow: bool) -> None:
        self.setText("" if narrow else self.accessibleName())
        self.setIcon(QIcon(str(resource("icons") / "conversation.svg")) if narrow else QIcon())


class TranscriptTab(QWidget):
    """Gives the transcript its sources, its links and its commands. The page places `switch` beside the tabs."""

    def __init__(self, session: OpenSession) -> None:
        super().__init__()
        self._session = session
        self._shown: Overview | None = None
        self._unfolded_rows: set[int] = set()
        self.chart, self.view, self.switch = (
            Chart(),
            Transcript(session.worker, _("Transcript")),
            ConversationSwitch(),
        )
        self._under_chart = rule()
        self.setLayout(
            column(
                padded(row(self.chart), 2 * GRID, 4, 2 * GRID, 0),
                self._under_chart,
                self.view,
                gap=0,
            )
        )
        self.view.commands += [
            CardCommand(
                _("Show the raw event"), "R", "event", lambda card: card.item, self._show_raw
            ),
            keep_command(self.view, session),
            CardCommand(
                _("Trim this result, at the cost of one cache miss"),
                "Shift+T",
                "trim",
                self._can_trim,
                self._trim,
            ),
        ]
        self._sender = CommandSender(self, session)
        self._sender.answered.connect(lambda receipt: self.view.told.emit(str(receipt)))
        self._sender.failed.connect(self.view.told)
        self.chart.seq_wanted.connect(session.open_seq)
        self.view.link_followed.connect(self._follow_link)
        self.view.scroller.arranged.connect(lambda: self.chart.show_reading(self.reading_seq()))
        self.switch.toggled.connect(self._switched)
        session.reads_live_end = self._reads_live_end

    def show_overview(self, overview: Overview, target: NavigationTarget | None) -> None:
        before, self._shown = self._shown, overview
        self.chart.show_overview(overview)
        self._under_chart.setHidden(self.chart.isHidden())
        hit, found = (target.hit, overview.found) if target else (None, None)
        same_window = before is not None and (before.ref, before.window_no) == (
            overview.ref,
            overview.window_no,
        )
        stays = same_window and (found or not target)
        if not stays:
            self._unfolded_rows = set()
        if found and found.role != "person":
            self._unfolded_rows.add(hit.row if hit else found.row)
        if stays:
            self.view.update_sources(self._sources())
        else:
            self.view.show_sources(
                overview.ref, self._sources(), at_end=not target or target.at_end
            )
        if found:
            self.view.navigator.reveal(hit.row if hit else found.row, hit.match if hit else None)

    def reading_seq(self) -> int | None:
        return item.seq if (item := self._reading()) else None

    def _reading(self) -> Item | None:
        """The current message if it is on screen, else one in the middle of the screen."""
        view, current = self.view, self.view.navigator.current
        numbers = [strip.place[0] for strip in view.scroller.visible()]
        if current and current[0] in numbers:
            numbers = [current[0]]
        sources = [
            view.sources[at] for at in numbers[-1 if view.scroller.at_end else len(numbers) // 2 :]
        ]
        return next(
            (source.items[0] for source in sources if isinstance(source, Step | ToolRun)), None
        )

    def _reads_live_end(self) -> bool:
        shown = self._shown
        return (
            shown is not None
            and shown.window_no == len(shown.windows)
            and self.view.scroller.at_end
        )

    def _sources(self) -> list[Source]:
        sources = self._shown.sources if self._shown else []
        return (
            list(conversation(sources, self._unfolded_rows)) if self.switch.isChecked() else sources
        )

    def _switched(self) -> None:
        """Show the other form of the transcript, at the message that is being read."""
        if self._shown:
            item, at_end, self._unfolded_rows = self._reading(), self.view.scroller.at_end, set()
            self.view.show_sources(self._shown.ref, self._sources(), at_end=at_end)
            if item and not at_end:
                self.view.navigator.reveal(item.row)

    def _follow_link(self, link: WindowLink | SubagentLink | ToolRun) -> None:
        if isinstance(link, WindowLink):
            self._session.open_window(link.window_no, at_end=not link.onward)
        elif isinstance(link, SubagentLink):
            self.view.loader.ask(
                find_subagent, link, done=lambda ref: self._session.go(NavigationTarget(ref, 1))
            )
        else:
            rows = {item.row for item in link.items}
            self._unfolded_rows = (
                self._unfolded_rows - rows if link.unfolded else self._unfolded_rows | rows
            )
            self.view.update_sources(self._sources())
            self.view.navigator.reveal(
                next((item for item in link.folded if item.role == "tool"), link.folded[0]).row
            )

    def _can_trim(self, card: Card) -> bool:
        live = self._shown is not None and self._shown.window_no == len(self._shown.windows)
        return live and card.item is not None and card.item.role == "tool" and not card.item.trimmed

    def _trim(self, card: Card) -> None:
        if card.item and self._shown:
            self._sender.send(self._shown, "trim", seqs=[card.item.seq])

    def _show_raw(self, card: Card) -> None:
        if card.item and self._shown:
            RawDialog(self, self._session.worker, self._shown, card.item.seq).show()
