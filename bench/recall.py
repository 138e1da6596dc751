"""`python -m bench.recall`: how often three of a message's words and one other find it again."""

import json
import os
import random
import re
import tempfile
from collections import Counter, defaultdict
from collections.abc import Iterator
from pathlib import Path

import click
import zstandard

from ctxtray.archive.history import History
from ctxtray.archive.scan import search_session
from ctxtray.archive.search.query import Query
from ctxtray.archive.search.ranked import best_hits, shortlists_of
from ctxtray.cli.common import print_table
from ctxtray.logs.discovery import LogFile
from ctxtray.paths import DshHome
from tests.support.logs import LogWriter

_TOP = 5
_ENGLISH_WORD = re.compile(r"\b[A-Za-z]{4,}\b")
_CHINESE_WORD = re.compile("[一-鿿]{2}")  # with no segmenter, a pair may straddle two words
_PARAGRAPHS_IN_A_SESSION = 400

_folder = click.Path(exists=True, file_okay=False, path_type=Path)


@click.command()
@click.argument("sessions", type=_folder)
@click.option(
    "--chinese",
    type=_folder,
    help="Its *.zh.md files are made into sessions, a paragraph to a message.",
)
@click.option(
    "--queries",
    type=click.IntRange(1),
    default=40,
    show_default=True,
    help="For each role in a session.",
)
def main(sessions: Path, chinese: Path | None, queries: int) -> None:
    """SESSIONS holds recorded sessions as *.json.zst, in the form that `bench.carry` replays."""
    tallies: dict[str, Counter[str]] = defaultdict(Counter)
    with tempfile.TemporaryDirectory() as scratch:
        os.environ["CTXTRAY_HOME"] = scratch
        home = DshHome(Path(scratch, "dsh"))
        for path in sorted(sessions.glob("*.json.zst")):
            log = _recorded(home, path)
            for role in ("person", "assistant", "tool", None):
                tallies[f"English, {role or 'any message'}"] += _ask(
                    log, role, _ENGLISH_WORD, " ", queries
                )
        for log in _from_documents(home, chinese) if chinese else ():
            tallies["Chinese"] += _ask(log, None, _CHINESE_WORD, " ", queries)
            tallies["Chinese, typed without spaces"] += _ask(log, None, _CHINESE_WORD, "", queries)
    heading = [
        "Queries",
        "Ranked, top five",
        "Ranked, first",
        "Exact, top five",
        "Clear",
        "Of those, top five",
    ]
    rows = [[*_figures(tally), name] for name, tally in tallies.items() if tally]
    print_table([[*heading, "Messages"], *rows], right=range(6))
    print(f"A query is clear if at most {_TOP} different messages have all three words.")


def _figures(tally: Counter[str]) -> list[str]:
    shares = [tally[key] / tally["queries"] for key in ("top", "first", "exact", "clear")]
    shares.append(tally["clear_top"] / max(1, tally["clear"]))
    return [str(tally["queries"]), *(f"{share:.1%}" for share in shares)]


def _ask(
    log: LogFile, role: str | None, word: re.Pattern[str], separator: str, count: int
) -> Counter[str]:
    """Look for `count` random messages of this role, and count how the searches went."""
    history = History(log)
    chance = random.Random(f"{log.guessed_id} {role}")
    tally: Counter[str] = Counter()
    items = [item for _window_no, item in history.all_items()]
    messages = [message for _item, message in history.stream(items)]
    texts = {message.seq: message.text.casefold() for message in messages}
    words = {seq: list(dict.fromkeys(word.findall(text))) for seq, text in texts.items()}
    everything = [each for found in words.values() for each in found]
    targets = [
        message.seq
        for message in messages
        if role in (None, message.role) and len(words[message.seq]) >= 3
    ]
    for seq in chance.sample(targets, min(count, len(targets))):
        places = sorted(chance.sample(range(len(words[seq])), 3), reverse=True)
        held = [words[seq][at] for at in places]
        lacking = [each for each in everything if each not in texts[seq]]
        asked = list(held)
        asked.insert(chance.randrange(4), chance.choice(lacking))
        query = Query(separator.join(asked), ranked=True)
        best = best_hits(shortlists_of([log], query, _TOP), query, _TOP)
        # Texts are compared, since a message that repeats the wanted one is as good.
        ranked = [texts[hit.seq] for found in best for hit in found.hits]
        holders = {text for other, text in texts.items() if set(held) <= set(words[other])}
        clear = len(holders) <= _TOP
        tally.update(
            queries=1,
            top=texts[seq] in ranked,
            first=texts[seq] in ranked[:1],
            exact=seq in [hit.seq for hit in search_session(log, query.text)[:_TOP]],
            clear=clear,
            clear_top=clear and texts[seq] in ranked,
        )
    return tally


def _recorded(home: DshHome, path: Path) -> LogFile:
    writer = LogWriter(home, path.name.partition(".")[0])
    for turn in json.loads(zstandard.decompress(path.read_bytes())):
        writer.user(turn["person"])
        for step in turn["steps"]:
            seq = writer.assistant(
                step["text"], calls=[(call["name"], call["arguments"]) for call in step["calls"]]
            )
            for number, call in enumerate(step["calls"]):
                writer.result(f"c{seq}-{number}", call["result"], error=call["error"])
    return writer.log


def _from_documents(home: DshHome, folder: Path, most: int = 12) -> Iterator[LogFile]:
    texts = (path.read_text("utf-8") for path in sorted(folder.rglob("*.zh.md")))
    paragraphs = [
        each for text in texts for each in text.split("\n\n") if _CHINESE_WORD.search(each)
    ]
    for start in range(0, len(paragraphs), _PARAGRAPHS_IN_A_SESSION)[:most]:
        writer = LogWriter(home, f"chinese-{start}")
        for paragraph in paragraphs[start : start + _PARAGRAPHS_IN_A_SESSION]:
            writer.assistant(paragraph)
        yield writer.log


if __name__ == "__main__":
    main()
