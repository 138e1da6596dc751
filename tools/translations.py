"""Bring the Chinese catalogue in step with the source, and compile it.

Run from the top of the checkout:  python -m tools.translations
"""

import io
from pathlib import Path

from babel.messages import Catalog
from babel.messages.extract import extract_from_dir
from babel.messages.mofile import write_mo
from babel.messages.pofile import read_po, write_po

ROOT = Path(__file__).parents[1]
PO = ROOT / "resources" / "translations" / "zh" / "LC_MESSAGES" / "ctxtray.po"
MO = PO.with_suffix(".mo")

_MARKERS = {"_": None, "N_": None, "ngettext": (1, 2)}


def updated() -> Catalog:
    """Return a catalogue of every marked string of the source, with its translation if any."""
    template = Catalog()
    for _file, _line, message, *_rest in extract_from_dir(ROOT / "desktop", keywords=_MARKERS):
        template.add(message)
    with PO.open("rb") as file:
        catalog = read_po(file)
    catalog.update(template, no_fuzzy_matching=True, update_creation_date=False)
    return catalog


def compiled(catalog: Catalog) -> bytes:
    """Return a catalogue as the content of a .mo file."""
    data = io.BytesIO()
    write_mo(data, catalog)
    return data.getvalue()


def main() -> None:
    catalog = updated()
    for message in catalog:
        message.flags.clear()  # Babel takes "95% of" for a format
    with PO.open("wb") as file:
        write_po(file, catalog, width=0, no_location=True, ignore_obsolete=True)
    MO.write_bytes(compiled(catalog))


if __name__ == "__main__":
    main()
