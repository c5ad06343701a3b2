"""Models: one adapter per wire protocol, presets for the services that speak them, and an embedded model."""

from .catalog import Price
from .factory import model
from .fallback import fallback
from .presets import Preset, presets, register
from .settings import Settings
from .throttle import RateLimit

__all__ = ["Preset", "Price", "RateLimit", "Settings", "fallback", "model", "presets", "register"]
