import threading

from ctxtray.system import secrets
from ctxtray.system.private_terms import Marker


def test_a_slow_fetch_of_old_terms_does_not_displace_the_new_ones(monkeypatch):
    has_begun = threading.Event()
    unlocked = threading.Event()
    slow_threads = []

    def slow_old_terms():
        slow_threads.append(threading.current_thread())
        has_begun.set()
        unlocked.wait()
        return ["Old Harbour"]

    cache = secrets.Secrets()
    monkeypatch.setattr(secrets, "marker", lambda: Marker(count=1, revision="old"))
    monkeypatch.setattr(secrets, "terms_for_masking", slow_old_terms)
    cache.prefetch()
    has_begun.wait()
    monkeypatch.setattr(secrets, "marker", lambda: Marker(count=1, revision="new"))
    monkeypatch.setattr(secrets, "terms_for_masking", lambda: ["Blue Heron"])
    cache.masker(grace_seconds=60)
    unlocked.set()
    slow_threads[0].join()

    mask = cache.masker()

    assert "Blue Heron" not in mask("Ship Blue Heron today")
