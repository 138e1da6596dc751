import pytest
from tiktoken.load import read_file_cached
from tiktoken_ext import openai_public

from ctxtray.system import tokenizer
from tests.support.mirror import RANKS


def test_fetch_installs_it_once(ctxtray, mirror):
    assert "script-aware estimate" in ctxtray("tokenizer").stdout
    for _again in range(2):
        assert ctxtray("tokenizer", "fetch", "--url", f"{mirror.url}/ranks", "--json").json[
            "installed"
        ]
    assert mirror.requests == ["/ranks"]


def test_tiktoken_finds_the_download_in_its_cache(ctxtray, mirror, monkeypatch):
    ctxtray("tokenizer", "fetch", "--url", f"{mirror.url}/ranks")
    monkeypatch.setenv("TIKTOKEN_CACHE_DIR", str(tokenizer.ranks_path().parent))
    monkeypatch.setattr("tiktoken.load.read_file", pytest.fail)
    assert read_file_cached(tokenizer.URL, tokenizer.SHA256) == RANKS


def test_the_address_and_the_checksum_are_tiktokens_own(monkeypatch):
    """If they differed, tiktoken would download by itself."""
    monkeypatch.setattr(
        openai_public, "load_tiktoken_bpe", lambda url, expected_hash: (url, expected_hash)
    )
    assert getattr(openai_public, tokenizer.ENCODING)()["mergeable_ranks"] == (
        tokenizer.URL,
        tokenizer.SHA256,
    )


@pytest.mark.parametrize("as_url", [True, False])
def test_a_copy_on_disk_serves_and_replaces_a_damaged_file(ctxtray, mirror, tmp_path, as_url):
    (copy := tmp_path / "my ranks.tiktoken").write_bytes(RANKS)
    tokenizer.ranks_path().parent.mkdir(parents=True)
    tokenizer.ranks_path().write_bytes(RANKS[:-1])
    assert not ctxtray("tokenizer", "--json").json["installed"]
    assert ctxtray("tokenizer", "fetch", "--url", copy.as_uri() if as_url else copy, "--json").json[
        "installed"
    ]


@pytest.mark.parametrize(
    ("path", "seconds", "cause"),
    [
        ("silent", 0.3, "more than 0.3 seconds"),
        ("drip", 0.3, "more than 0.3 seconds"),
        ("missing", 60, "404"),
        ("cut", 60, "not the expected file"),
        ("portal", 60, "not the expected file"),
        ("huge", 60, "larger than 8 MiB"),
        ("endless", 60, "larger than 8 MiB"),
    ],
)
def test_a_bad_download_names_the_cause_and_stores_nothing(ctxtray, mirror, path, seconds, cause):
    assert (
        cause
        in ctxtray(
            "tokenizer", "fetch", "--url", f"{mirror.url}/{path}", "--timeout", seconds, code=1
        ).stderr
    )
    assert not tokenizer.ranks_path().exists()
