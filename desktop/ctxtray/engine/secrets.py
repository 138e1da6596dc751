"""The private terms, as the engine imports them."""

from ctxtray.system.secrets import Secrets

__all__ = ["Secrets"]
