"""The same seeded task, on plain dsh and on a connected one, against providers that are awkward in one way each."""

import random
from collections.abc import Callable
from dataclasses import dataclass

from ctxtray.archive.catalog import pick
from ctxtray.commands.client import request
from ctxtray.live.statuses import read_status
from ctxtray.settings import Settings
from tests.support.harness import MODEL, wait_for
from tests.support.long_task import chinese, code, english
from tests.support.model import Reply, is_summary, text_of

_RESERVE = 4000
_SMALL_MODEL = "small"
_FILTERED = "FORBIDDEN-WORD"


@dataclass(frozen=True)
class Provider:
    """How a provider is awkward. By default it counts truly, and takes the whole declared window."""

    report: Callable[[int], int | None] = lambda prompt: prompt
    share_of_window: float = 1
    too_large: str = "This model's maximum context length is {window} tokens."
    too_large_status: int = 400
    filters: bool = False
    throttles: bool = False
    switches: bool = False


PROVIDERS = {
    "honest": Provider(),
    "usage missing": Provider(report=lambda _prompt: None),
    "usage zero": Provider(report=lambda _prompt: 0),
    "usage always 1,000": Provider(report=lambda _prompt: 1000),
    "usage halved": Provider(report=lambda prompt: prompt // 2),
    "usage doubled": Provider(report=lambda prompt: prompt * 2),
    "usage always 5,000,000": Provider(report=lambda _prompt: 5_000_000),
    "half the declared window": Provider(share_of_window=0.5),
    "413 at half the window": Provider(
        share_of_window=0.5, too_large="Payload Too Large", too_large_status=413
    ),
    "400 from a content filter": Provider(filters=True),
    "429 now and then": Provider(throttles=True),
    "switch to a model of half the size": Provider(switches=True),
}


@dataclass
class Outcome:
    completed: int = 0
    """Turns."""
    overflows: int = 0
    """Steps that were refused for their size. Refused summary requests are not counted against dsh."""
    summaries: int = 0
    """Summary requests."""


def compare_on(rig, flavour, providers, *, window, turns, seed):
    """Run the task once for each provider, each in a session of its own, and return the outcomes by name."""
    options = {"window": window, "reserve": _RESERVE, "windows": {_SMALL_MODEL: window // 2}}
    dsh, outcomes = rig.start(flavour, **options), {}
    for number, (name, provider) in enumerate(providers.items(), 1):
        dice, session = random.Random(seed), dsh.new(f"s{number}")
        outcome = outcomes[name] = _play(rig.model, provider, window)
        for turn in range(turns):
            if provider.switches and turn == turns // 2:
                session.select(_SMALL_MODEL)
            texts = [
                dice.choice((english, code, chinese))(dice, dice.randint(4000, 40_000))
                for _ in range(4)
            ]
            texts[1] = f"{_FILTERED}\n{texts[1]}" if turn == turns // 2 else texts[1]
            rig.model.replies.clear()
            rig.model.script(*map(rig.reads, texts))
            completed = session.say(f"Audit batch {turn}") == "completed"
            outcome.completed += completed
            if not completed and rig.home.bridges():
                _follow_advice(rig, session.id)
    dsh.close()
    return outcomes


def _play(model, provider, declared):
    outcome, requests = Outcome(), iter(range(1, 10**9))

    def refuse(asked):
        window = (
            int(declared * provider.share_of_window) if asked["model"] == MODEL else declared // 2
        )
        outcome.summaries += is_summary(asked)
        if provider.throttles and next(requests) % 15 == 0:
            return Reply(refusal="Too many tokens, please wait before trying again.", status=429)
        if asked["prompt"] + asked.get("max_tokens", 0) > window:
            outcome.overflows += not is_summary(asked)
            return Reply(
                refusal=provider.too_large.format(window=window), status=provider.too_large_status
            )
        return (
            Reply(refusal="Content Exists Risk")
            if provider.filters and _FILTERED in text_of(asked)
            else None
        )

    model.report, model.refuse = provider.report, refuse
    model.steps.clear()
    model.summaries.clear()
    return outcome


def _follow_advice(rig, session_id):
    """The person presses the panel's button, if it offers a rollover."""
    ref = pick([rig.home], session_id)
    status = wait_for(lambda: (found := read_status(ref, Settings())).advice and found)
    if status.advice.action == "rollover":
        request(ref, Settings(), "rollover", status.window_no)
        wait_for(lambda: rig.session(session_id).window_no > status.window_no)
