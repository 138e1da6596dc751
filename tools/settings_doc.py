"""Write the table of docs/settings.md from the declarations in settings/schema.py.

Run from the top of the checkout:  python -m tools.settings_doc
"""

from pathlib import Path

from ctxtray.settings.spec import allowed, as_toml, specs

PAGE = Path(__file__).parents[1] / "docs" / "settings.md"
START = "<!-- Written by `python -m tools.settings_doc`. -->\n"
END = "<!-- End of the written table. -->\n"
_HEADING = "| Key | Default | Takes | Meaning |\n|---|---|---|---|\n"


def with_table(page: str) -> str:
    """Return the page with a fresh table between its two marks."""
    before = page[: page.index(START)]
    after = page[page.index(END) :]
    rows = ""
    for spec in specs().values():
        default = spec.unset or f"`{as_toml(spec.default)}`"
        meaning = f"**{spec.label}.** {spec.description}" if spec.label else spec.description
        rows += f"| `{spec.key}` | {default} | {allowed(spec)} | {meaning} |\n"
    return f"{before}{START}\n{_HEADING}{rows}\n{after}"


if __name__ == "__main__":
    PAGE.write_text(with_table(PAGE.read_text("utf-8")), "utf-8", newline="\n")
