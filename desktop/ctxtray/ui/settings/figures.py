"""What each threshold comes to in tokens, for the model of one session."""

from ctxtray.i18n import _
from ctxtray.rules.carry.room import carry_budget
from ctxtray.rules.status import Status, full_scale
from ctxtray.rules.wording import status as words
from ctxtray.settings import Settings
from ctxtray.text import one_line


def token_figures(status: Status, settings: Settings) -> dict[str, str]:
    """Return a sentence for each threshold's key, or none while the window size is unknown."""
    line = status.rollover_line
    trigger = status.trigger_line
    full = full_scale(status.limit_tokens, status.window, settings)
    if line is None or trigger is None or full is None:
        return {}
    model = one_line(status.model or status.name, 60)
    limit = trigger
    if not settings.auto and status.limit_tokens:
        limit = status.limit_tokens
    budget = carry_budget(limit, settings)
    reminders = [line * mark / 100 for mark in sorted(settings.remind_model_at)]

    def in_words(*tokens: float) -> str:
        counts = " · ".join(words.count(round(each)) for each in tokens)
        return _("{tokens} tokens for {model}").format(tokens=counts, model=model)

    figures = {
        "gaugeBasis": _("100% is {figure}").format(figure=in_words(full)),
        "remindAt": in_words(full * settings.remind_at / 100),
        "handoffAt": in_words(full * settings.handoff_at / 100),
        "thresholdRatio": in_words(line),
        "fallbackBufferTokens": _("Up to {figure}").format(figure=in_words(trigger)),
        "carryRatio": _("Up to {figure}").format(figure=in_words(budget)),
        "remindModelAt": in_words(*reminders) if reminders else "",
    }
    own_line = _("{model} has a line of its own, under Advanced.").format(model=model)
    if status.route_key in settings.model_thresholds:
        figures |= {"modelThresholds": in_words(line), "thresholdRatio": own_line}
    elif status.provider in settings.provider_thresholds:
        figures |= {"providerThresholds": in_words(line), "thresholdRatio": own_line}
    return figures
