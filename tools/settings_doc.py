"""Write the table of docs/settings.md from the declarations in settings/schema.py.

Run from the top of the checkout:  python -m tools.settings_doc
"""

from pathlib import Path

from ctxtray.settings.spec import Spec, allowed, as_toml, specs

PAGE = Path(__file__).parents[1] / "docs" / "settings.md"
START = "<!-- Written by `python -m tools.settings_doc`. -->\n"
END = "<!-- End of the written table. -->\n"
_HEADING = "| Key | Default | Takes | Meaning |\n|---|---|---|---|\n"


def with_table(page: str) -> str:
    """Return the page with a fresh table between its two marks."""
    before = page[: page.index(START)]
    after = page[page.index(END) :]
    rows = "".join(_row(spec) for spec in specs().values())
    return f"{before}{START}\n{_HEADING}{rows}\n{after}"


def _row(spec: Spec) -> str:
    default = spec.unset or f"`{as_toml(spec.default)}`"
    meaning = f"**{spec.label}.** {spec.description}" if spec.label else spec.description
    return f"| `{spec.key}` | {default} | {allowed(spec)} | {meaning} |\n"


if __name__ == "__main__":
    PAGE.write_text(with_table(PAGE.read_text("utf-8")), "utf-8", newline="\n")
