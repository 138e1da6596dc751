"""Converts the percentage thresholds in the settings to token counts for one session's model.

At the rollover line the model is asked for its notes. At the trigger line, a little higher, the
window rolls over. Without automatic rollover, it lasts until dsh summarises it or it is full.
"""

from ctxtray.i18n import _
from ctxtray.rules.carry.room import carry_budget
from ctxtray.rules.status import Status, full_scale
from ctxtray.rules.wording import status as words
from ctxtray.settings import Settings
from ctxtray.text import one_line


def token_figures(status: Status, settings: Settings) -> dict[str, str]:
    """Return the caption to show under each threshold, by the setting's key.

    The result is empty if the size of the model's context window is unknown.
    """
    rollover_line = status.rollover_line
    trigger = status.trigger_line
    gauge_full = full_scale(status.limit_tokens, status.window, settings)
    if rollover_line is None or trigger is None or gauge_full is None:
        return {}

    model = one_line(status.model or status.name, 60)
    window_ends_at = trigger
    if not settings.auto and status.limit_tokens:
        window_ends_at = status.limit_tokens
    budget = carry_budget(window_ends_at, settings)
    reminders = [rollover_line * percent / 100 for percent in sorted(settings.remind_model_at)]

    def tokens_text(*tokens: float) -> str:
        counts = " · ".join(words.count(round(each)) for each in tokens)
        return _("{tokens} tokens for {model}").format(tokens=counts, model=model)

    figures = {
        # Where the gauge is full, yellow and red.
        "gaugeBasis": _("100% is {figure}").format(figure=tokens_text(gauge_full)),
        "remindAt": tokens_text(gauge_full * settings.remind_at / 100),
        "handoffAt": tokens_text(gauge_full * settings.handoff_at / 100),
        # Where notes are asked for, where the window rolls over, and what the next one starts with.
        "thresholdRatio": tokens_text(rollover_line),
        "fallbackBufferTokens": _("Up to {figure}").format(figure=tokens_text(trigger)),
        "carryRatio": _("Up to {figure}").format(figure=tokens_text(budget)),
        # Where the model is told how much room is left.
        "remindModelAt": tokens_text(*reminders) if reminders else "",
    }

    # A threshold for this model or its provider takes the place of the general one.
    overridden = _("{model} has a line of its own, under Advanced.").format(model=model)
    if status.route_key in settings.model_thresholds:
        figures |= {"modelThresholds": tokens_text(rollover_line), "thresholdRatio": overridden}
    elif status.provider in settings.provider_thresholds:
        figures |= {"providerThresholds": tokens_text(rollover_line), "thresholdRatio": overridden}
    return figures
