"""Models: one adapter per wire protocol, presets for the services that speak them, and an embedded model."""

from .catalog import Price
from .factory import model
from .failover import fallback
from .services import Preset, preset_of, presets, register
from .settings import Settings
from .throttle import RateLimit

__all__ = ["Preset", "Price", "RateLimit", "Settings", "fallback", "model", "preset_of", "presets", "register"]
