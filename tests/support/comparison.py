"""One seeded task, to run on plain and on connected dsh against awkward providers."""

import random
import re
from collections.abc import Callable
from dataclasses import dataclass
from itertools import count

from ctxtray.archive.catalog import pick
from ctxtray.commands.client import request
from ctxtray.live.status import read_status
from ctxtray.settings import Settings
from tests.support.harness import MODEL, wait_for
from tests.support.long_task import chinese, code, english
from tests.support.model import Reply, ThinkingSigner, is_summary, text_of

_RESERVE = 4000
_SMALL_MODEL = "small"
_FILTERED = "FORBIDDEN-WORD"


@dataclass(frozen=True)
class Provider:
    """How a provider is awkward. By default it counts truly and takes the declared window."""

    report: Callable[[int], int | None] = lambda prompt: prompt
    share_of_window: float = 1
    too_large: str = "This model's maximum context length is {window} tokens."
    too_large_status: int = 400
    filters: bool = False
    throttles: bool = False
    switches: bool = False
    signs: bool = False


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
    "bare 400 at half the window": Provider(share_of_window=0.5, too_large="Bad Request"),
    "signed thinking": Provider(signs=True),
    "400 from a content filter": Provider(filters=True),
    "429 now and then": Provider(throttles=True),
    "switch to a model of half the size": Provider(switches=True),
}


@dataclass
class Outcome:
    completed: int = 0
    """Turns."""
    overflows: int = 0
    """Steps that were refused for their size. Refused summary requests do not count."""
    summaries: int = 0
    """Summary requests."""
    in_view: int = 0
    """The person's messages that the last step's request held."""


def compare_on(rig, flavour, providers, *, window, turns, seed):
    """Start dsh, run the task once for each provider, and return the outcomes by name."""
    dsh = rig.start(flavour, window=window, reserve=_RESERVE, windows={_SMALL_MODEL: window // 2})
    outcomes = {}
    for number, (name, provider) in enumerate(providers.items(), 1):
        session = dsh.new(f"s{number}")
        outcomes[name] = run_task(rig, session, provider, window=window, turns=turns, seed=seed)
    dsh.close()
    return outcomes


def run_task(rig, session, provider, *, window, turns, seed):
    """Run turns that each read four files, and return the outcome."""
    dice = random.Random(seed)
    outcome = _play(rig.model, provider, window)
    for turn in range(turns):
        texts = [
            dice.choice((english, code, chinese))(dice, dice.randint(4000, 40_000))
            for _ in range(4)
        ]
        if turn == turns // 2:
            texts[1] = f"{_FILTERED}\n{texts[1]}"
            if provider.switches:
                session.select(_SMALL_MODEL)
        rig.model.replies.clear()
        rig.model.script(*map(rig.reads, texts))
        if session.say(f"Audit batch {turn}") == "completed":
            outcome.completed += 1
        elif rig.home.bridges():
            _follow_advice(rig, session.id)
    return outcome


def _play(model, provider, declared):
    """Make the model act as this provider, and return the outcome that it counts into."""
    outcome = Outcome()
    requests = count(1)

    def refuse(asked):
        window = declared // 2
        if asked["model"] == MODEL:
            window = int(declared * provider.share_of_window)
        if is_summary(asked):
            outcome.summaries += 1
        else:
            outcome.in_view = len(set(re.findall(r"Audit batch \d+", text_of(asked))))
        if provider.throttles and next(requests) % 15 == 0:
            return Reply(refusal="Too many tokens, please wait before trying again.", status=429)
        if asked["prompt"] + asked.get("max_tokens", 0) > window:
            if not is_summary(asked):
                outcome.overflows += 1
            words = provider.too_large.format(window=window)
            return Reply(refusal=words, status=provider.too_large_status)
        if provider.filters and _FILTERED in text_of(asked):
            return Reply(refusal="Content Exists Risk")
        return None

    model.report = provider.report
    model.refuse = refuse
    model.signer = ThinkingSigner() if provider.signs else None
    model.steps.clear()
    model.summaries.clear()
    return outcome


def _follow_advice(rig, session_id):
    """Press the panel's button, if it offers a rollover."""
    ref = pick([rig.home], session_id)
    wait_for(lambda: read_status(ref, Settings()).advice)
    status = read_status(ref, Settings())
    if status.advice.action == "rollover":
        request(ref, Settings(), "rollover", status.window_no)
        wait_for(lambda: rig.session(session_id).window_no > status.window_no)
