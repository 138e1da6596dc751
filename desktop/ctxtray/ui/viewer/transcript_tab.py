"""The Transcript tab: a chart of the sizes of model requests, above one context window's messages.

With "Conversation only" checked, each run of tool calls is collapsed into one line, which the user
can expand again.
"""

from PySide6.QtGui import QIcon
from PySide6.QtWidgets import QCheckBox, QWidget

from ctxtray.archive.catalog import SessionRef
from ctxtray.archive.outline import Item
from ctxtray.archive.steps import Step, ToolRun, conversation
from ctxtray.i18n import _
from ctxtray.paths import resource
from ctxtray.ui.common.formats import key_names
from ctxtray.ui.common.layout import column, padded, row
from ctxtray.ui.common.theme import GRID
from ctxtray.ui.common.widgets import rule, tooltip_text
from ctxtray.ui.viewer.chart import Chart
from ctxtray.ui.viewer.keep_dialog import keep_command
from ctxtray.ui.viewer.seq_dialogs import RawDialog
from ctxtray.ui.viewer.session import CommandSender, NavigationTarget, OpenSession
from ctxtray.ui.viewer.transcript.navigator import CardCommand
from ctxtray.ui.viewer.transcript.view import Transcript
from ctxtray.viewer_backend.actions import find_subagent
from ctxtray.viewer_backend.models import Card, Source, SubagentLink, WindowLink
from ctxtray.viewer_backend.overview import Overview


class TranscriptTab(QWidget):
    """Fills a `Transcript` from the open session, and handles its links and menu commands.

    The "Conversation only" checkbox is created here, but the page puts it beside the tab bar.
    """

    def __init__(self, session: OpenSession) -> None:
        super().__init__()
        self._session = session
        self._overview: Overview | None = None
        self._expanded_rows: set[int] = set()
        """The log rows of the tool calls that stay expanded while "Conversation only" is on."""
        self.chart = Chart()
        self.view = Transcript(session.worker, _("Transcript"))
        self.conversation_only = QCheckBox(_("Conversation only"))
        self.conversation_only.setAccessibleName(_("Conversation only"))
        tip = _("Fold each run of tool steps into one line.") + "  " + key_names("Ctrl+T")
        self.conversation_only.setToolTip(tooltip_text(tip))
        self._under_chart = rule()
        chart_row = padded(row(self.chart), 2 * GRID, 4, 2 * GRID, 0)
        self.setLayout(column(chart_row, self._under_chart, self.view, gap=0))
        self.view.commands += [
            CardCommand(
                _("Show the raw event"),
                keys="R",
                icon="event",
                applies=lambda card: card.item,
                run=self._show_raw,
            ),
            keep_command(self.view, session),
            CardCommand(
                _("Trim this result, at the cost of one cache miss"),
                keys="Shift+T",
                icon="trim",
                applies=self._can_trim,
                run=self._trim,
            ),
        ]
        self._sender = CommandSender(self, session)
        self._sender.answered.connect(lambda receipt: self.view.notified.emit(str(receipt)))
        self._sender.failed.connect(self.view.notified)
        self.chart.seq_wanted.connect(session.open_seq)
        self.view.link_followed.connect(self._follow_link)
        self.view.scroller.refreshed.connect(lambda: self.chart.mark_current(self.current_seq()))
        self.conversation_only.toggled.connect(self._on_conversation_toggled)
        session.is_at_live_end = lambda: self._shows_live_window() and self.view.scroller.at_end

    def show_overview(self, overview: Overview, target: NavigationTarget | None) -> None:
        """Show the overview's messages, and scroll to `target`.

        `target` is None when the log has changed by itself. The scroll position is then kept.
        """
        shown_window = (self._overview.ref, self._overview.window_no) if self._overview else None
        same_window = shown_window == (overview.ref, overview.window_no)
        self._overview = overview
        self.chart.show_overview(overview)
        self._under_chart.setHidden(self.chart.isHidden())

        if target and overview.found:  # the target names a seq, and this message is the nearest
            self._go_to_message(overview.ref, overview.found, target, same_window=same_window)
        elif same_window and target is None:
            self.view.update_sources(self._sources())
        else:
            self._expanded_rows = set()
            at_end = target is None or target.at_end
            self.view.show_sources(overview.ref, self._sources(), at_end=at_end)

    def _go_to_message(
        self, ref: SessionRef, message: Item, target: NavigationTarget, *, same_window: bool
    ) -> None:
        row = target.hit.row if target.hit else message.row
        # "Conversation only" could hide any message but the person's.
        needed_rows = set() if message.role == "person" else {row}
        if same_window:
            self._expanded_rows |= needed_rows
            self.view.update_sources(self._sources())
        else:
            self._expanded_rows = needed_rows
            self.view.show_sources(ref, self._sources(), at_end=target.at_end)
        self.view.navigator.reveal(row, target.hit.match if target.hit else None)

    def set_narrow(self, narrow: bool) -> None:
        """Label the "Conversation only" checkbox with an icon if `narrow`, and else with text."""
        if narrow:
            self.conversation_only.setText("")
            self.conversation_only.setIcon(QIcon(str(resource("icons") / "conversation.svg")))
        else:
            self.conversation_only.setText(_("Conversation only"))
            self.conversation_only.setIcon(QIcon())

    def current_seq(self) -> int | None:
        """Return the seq of the message that the user is looking at, if any."""
        item = self._current_item()
        return item.seq if item else None

    def _current_item(self) -> Item | None:
        """Return the current message if it is on screen, else the middle one or the very last."""
        current = self.view.navigator.current
        on_screen = [strip.position.source for strip in self.view.scroller.visible()]
        if current and current.source in on_screen:
            candidates = [current.source]
        elif self.view.scroller.at_end:
            candidates = on_screen[-1:]
        else:
            candidates = on_screen[len(on_screen) // 2 :]
        for number in candidates:
            source = self.view.sources[number]
            if isinstance(source, Step | ToolRun):
                return source.items[0]
        return None

    def _shows_live_window(self) -> bool:
        """Return whether the latest window is shown, in which the model is still working."""
        overview = self._overview
        return overview is not None and overview.window_no == len(overview.windows)

    def _sources(self) -> list[Source]:
        """Return the elements to show, with tool calls collapsed if "Conversation only" is on."""
        sources = self._overview.sources if self._overview else []
        if self.conversation_only.isChecked():
            return list(conversation(sources, self._expanded_rows))
        return sources

    def _on_conversation_toggled(self) -> None:
        """Rebuild the transcript after "Conversation only" was toggled, at the same message."""
        if self._overview:
            item = self._current_item()
            at_end = self.view.scroller.at_end
            self._expanded_rows = set()
            self.view.show_sources(self._overview.ref, self._sources(), at_end=at_end)
            if item and not at_end:
                self.view.navigator.reveal(item.row)

    def _follow_link(self, link: WindowLink | SubagentLink | ToolRun) -> None:
        """Open another context window or a subagent's session, or toggle a run of tool calls."""
        if isinstance(link, WindowLink):
            self._session.open_window(link.window_no, at_end=not link.onward)
        elif isinstance(link, SubagentLink):
            self.view.loader.ask(
                find_subagent,
                link,
                done=lambda ref: self._session.go(NavigationTarget(ref, window_no=1)),
            )
        else:
            rows = {item.row for item in link.items}
            if link.unfolded:
                self._expanded_rows -= rows
            else:
                self._expanded_rows |= rows
            self.view.update_sources(self._sources())
            results = (item for item in link.folded if item.role == "tool")
            self.view.navigator.reveal(next(results, link.folded[0]).row)

    def _can_trim(self, card: Card) -> bool:
        """Return whether the card is a tool result that the model is still being sent in full."""
        if card.item is None or not self._shows_live_window():
            return False
        return card.item.role == "tool" and not card.item.trimmed

    def _trim(self, card: Card) -> None:
        if card.item and self._overview:
            self._sender.send(self._overview, "trim", seqs=[card.item.seq])

    def _show_raw(self, card: Card) -> None:
        if card.item and self._overview:
            RawDialog(self, self._session.worker, self._overview, card.item.seq).show()
