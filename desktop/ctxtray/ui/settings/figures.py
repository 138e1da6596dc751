"""What each threshold comes to in tokens, for the model of one session."""

from ctxtray.i18n import _
from ctxtray.rules.carry.room import carry_budget
from ctxtray.rules.status import Status, full_scale
from ctxtray.rules.wording import status as words
from ctxtray.settings import Settings
from ctxtray.text import one_line


def token_figures(status: Status, settings: Settings) -> dict[str, str]:
    """A sentence for each setting's key. There is none while the model's window is unknown."""
    line, full = status.rollover_line, full_scale(status.limit_tokens, status.window, settings)
    if line is None or full is None:
        return {}
    model, trigger = (
        one_line(status.model or status.name, 60),
        line + settings.fallback_buffer_tokens,
    )
    budget = carry_budget(trigger if settings.auto else status.limit_tokens or trigger, settings)

    def at(*tokens: float) -> str:
        figures = " · ".join(words.count(round(each)) for each in tokens)
        return (
            _("{tokens} tokens for {model}").format(tokens=figures, model=model) if tokens else ""
        )

    figures = {
        "gaugeBasis": _("100% is {figure}").format(figure=at(full)),
        "remindAt": at(full * settings.remind_at / 100),
        "handoffAt": at(full * settings.handoff_at / 100),
        "thresholdRatio": at(line),
        "fallbackBufferTokens": _("Up to {figure}").format(figure=at(trigger)),
        "carryRatio": _("Up to {figure}").format(figure=at(budget)),
        "remindModelAt": at(*(line * mark / 100 for mark in sorted(settings.remind_model_at))),
    }
    own_line = _("{model} has a line of its own, on the Models page.").format(model=model)
    if status.route_key in settings.model_thresholds:
        figures |= {"modelThresholds": at(line), "thresholdRatio": own_line}
    elif status.provider in settings.provider_thresholds:
        figures |= {"providerThresholds": at(line), "thresholdRatio": own_line}
    return figures
