"""The check-up of the live window, with one prescription and the button that carries it out."""

from functools import partial

from PySide6.QtCore import Qt, Signal
from PySide6.QtGui import QGuiApplication, QShowEvent
from PySide6.QtWidgets import QPushButton, QScrollArea

from ctxtray.commands.inbox import Action, Receipt
from ctxtray.i18n import N_, _
from ctxtray.rules.wording import status as words
from ctxtray.rules.wording.diagnosis import sizes_text, trim_text
from ctxtray.settings.file import save_settings
from ctxtray.text import inert
from ctxtray.ui.common.background import run_in_background
from ctxtray.ui.common.confirm import HandOffDialog
from ctxtray.ui.common.layout import column, holding, padded, row, say, wrappable
from ctxtray.ui.common.theme import GRID
from ctxtray.ui.common.widgets import Label, button, card, restyle
from ctxtray.ui.viewer.breakdown import Share, Shares
from ctxtray.ui.viewer.command_sender import CommandSender
from ctxtray.ui.viewer.session import OpenSession
from ctxtray.viewer_backend.cards import live_gists
from ctxtray.viewer_backend.overview import Overview

_BUTTONS = {
    "rollover": N_("Roll over"),
    "trim": N_("Trim"),
    "handoff": N_("Hand off…"),
    "compact": N_("Copy /compact"),
    "set-real-window": N_("Save the setting"),
}


class _CommandButton:
    """Keeps a button grey while its command waits, and shows the receipt in a label."""

    def __init__(self, session: OpenSession, button: QPushButton, outcome: Label) -> None:
        self._button, self._outcome, self._sender = button, outcome, CommandSender(button, session)
        self._sender.answered.connect(self._answered)
        self._sender.failed.connect(self.fail)
        self.clear()

    def send(self, overview: Overview, action: Action) -> None:
        self._button.setEnabled(False)
        self._sender.send(overview, action)

    def clear(self) -> None:
        self._button.setEnabled(True)
        say(self._outcome, "")

    def fail(self, cause: str) -> None:
        self._button.setEnabled(True)
        say(self._outcome, wrappable(cause), "danger")

    def _answered(self, receipt: Receipt) -> None:
        self._button.setEnabled(receipt.status != "queued")
        say(self._outcome, wrappable(str(receipt)), "text" if receipt.ok else "danger")


class DiagnosisTab(QScrollArea):
    """The viewer's Diagnosis tab."""

    settings_saved = Signal(object)

    def __init__(self, session: OpenSession) -> None:
        super().__init__(widgetResizable=True)
        self.setAccessibleName(_("Diagnosis"))
        self._session = session
        self._overview: Overview | None = None
        self._gists: dict[int, str] = {}
        self.what, self.why = Label(role="title", wrap=True), Label(tone="muted", wrap=True)
        self.outcome, self.findings = Label(wrap=True), Label(wrap=True)
        self.act, self._card = button("", self._carry_out, "primary"), card()
        self.shares, self.heaviest = Shares(), Shares()
        self.heaviest.seq_wanted.connect(session.open_seq)
        self.sizes, self._findings_title = (
            Label(role="caption", tone="muted", wrap=True),
            Label(_("Findings"), "heading"),
        )
        self.outdated, self.trim_outcome = Label(wrap=True), Label(wrap=True)
        self.trim = button(_("Trim"), self._trim)
        self._acting = _CommandButton(session, self.act, self.outcome)
        self._trimming = _CommandButton(session, self.trim, self.trim_outcome)
        offer = column(Label(_("Outdated results"), "heading"), self.outdated, row(self.trim, None))
        self._offer = holding(padded(offer, GRID, 2 * GRID, GRID, 0))
        self._card.setLayout(
            column(self.what, self.why, row(self.act, None), self.outcome, margin=2 * GRID)
        )
        filled = row(Label(_("What fills the live window"), "heading"))
        heaviest = row(Label(_("What takes the most room"), "heading"))
        findings = padded(column(self._findings_title, self.findings), GRID, 2 * GRID, GRID, 0)
        titles = [padded(title, GRID, 2 * GRID, GRID, 0) for title in (filled, heaviest)]
        sizes, receipt = (
            padded(column(label), GRID, 0, GRID, 0) for label in (self.sizes, self.trim_outcome)
        )
        contents = (titles[0], self.shares, sizes, titles[1], self.heaviest)
        sheet = holding(column(self._card, *contents, self._offer, receipt, findings, None))
        sheet.setMaximumWidth(104 * GRID)
        centred = row(None, sheet, None, gap=0, margin=3 * GRID)
        centred.setStretch(1, 1)
        self.setWidget(holding(centred, "sheet"))
        self.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)

    def show_overview(self, overview: Overview) -> None:
        if self._overview and self._overview.ref != overview.ref:
            self._gists = {}
            self._acting.clear()
            self._trimming.clear()
        elif self._overview and self._overview.diagnosis.prescription.action == "trim":
            # A trim can wait for an hour, and must not keep the next prescription's button grey.
            self.act.setEnabled(
                self.act.isEnabled() or overview.diagnosis.prescription.action != "trim"
            )
        self._overview = overview
        diagnosis, status = overview.diagnosis, overview.status
        prescription, parts = diagnosis.prescription, diagnosis.breakdown
        self.what.setText(wrappable(prescription.what))
        self.why.setText(wrappable(prescription.why))
        restyle(self._card, "card", "good" if prescription.action == "continue" else "accent")
        self.act.setVisible(prescription.action in _BUTTONS)
        if prescription.action in _BUTTONS:
            self.act.setText(_(_BUTTONS[prescription.action]))
        by_role = dict(overview.tokens_by_role)
        by_role["system"] = parts.system_tokens
        shares = [Share(role, words.role_name(role), tokens) for role, tokens in by_role.items()]
        shares.append(Share("event", _("Tool definitions"), parts.tools_tokens))
        self.shares.show_shares(
            sorted((share for share in shares if share.tokens), key=lambda share: -share.tokens),
            parts.total,
        )
        self._show_heaviest()
        self.sizes.setText(sizes_text(diagnosis, status))
        self.outdated.setText(wrappable(trim_text(diagnosis)))
        self._offer.setVisible(bool(diagnosis.outdated))
        self.trim.setVisible(prescription.action != "trim")  # the prescription has the same button
        facts = [finding.text for finding in diagnosis.findings]
        say(self.findings, "\n\n".join(map(inert, facts)))
        self._findings_title.setVisible(bool(facts))

    def showEvent(self, event: QShowEvent) -> None:
        self._show_heaviest()

    def _show_heaviest(self) -> None:
        """A message that is no tool result is named by its text, which is read only while somebody looks."""
        if not (overview := self._overview):
            return
        groups, gists = overview.diagnosis.groups, self._gists
        links = [
            Share(g.role, gists.get(g.seqs[-1]) or g.name, g.tokens, g.seqs[-1]) for g in groups
        ]
        self.heaviest.show_shares(links, overview.diagnosis.breakdown.total)
        if self.heaviest.bars:  # they are made after the button, and would come after it
            self.setTabOrder(self.heaviest.bars[-1], self.trim)
        unknown = [
            group.seqs[-1]
            for group in groups
            if group.role != "tool" and group.seqs[-1] not in gists
        ]
        if self.isVisible() and unknown:
            gists |= dict.fromkeys(unknown, "")
            self._session.worker.ask(
                self, partial(live_gists, overview.ref, unknown), partial(self._learn, gists)
            )

    def _learn(self, gists: dict[int, str], more: dict[int, str]) -> None:
        gists |= more
        self._show_heaviest()

    def _carry_out(self) -> None:
        if not (overview := self._overview):
            return
        action = overview.diagnosis.prescription.action
        if action == "rollover" or action == "trim":
            self._acting.send(overview, action)
        elif action == "handoff":
            question = HandOffDialog(overview.status)
            question.setParent(self, question.windowFlags())
            question.accepted.connect(partial(self._acting.send, overview, "handoff"))
            question.open()
        elif action == "compact":
            QGuiApplication.clipboard().setText("/compact")
            say(self.outcome, _("Copied. Paste it into dsh's input box."), "text")
        else:
            sizes = {**self._session.settings.real_windows, **overview.diagnosis.real_windows}
            change = {"realWindows": {route: int(size) for route, size in sizes.items()}}
            run_in_background(self, partial(save_settings, change), self._saved, self._acting.fail)

    def _trim(self) -> None:
        if self._overview:
            self._trimming.send(self._overview, "trim")

    def _saved(self, settings: object) -> None:
        say(self.outcome, _("The setting is saved."), "text")
        self.settings_saved.emit(settings)
