"""The user's settings, which are stored in config.toml.

- `schema` declares every setting, with its type, range and default.
- `file` loads and saves config.toml, and `editing` changes its text without losing comments.
- `spec` describes each setting at run time, and converts values to and from typed text.
- `validation` explains what is wrong with a value.
"""

from ctxtray.settings.schema import Settings

__all__ = ["Settings"]
