"""Delays and cron expressions as seconds since the epoch."""

import time
from datetime import datetime, timedelta
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

from cronsim import CronSim, CronSimError

from agentx.core import InvalidArgument

MAX_DELAY = 100 * 365 * 86400


def due_time(delay: float | timedelta | None, at: datetime | None) -> float:
    now = time.time()
    if at is not None:
        if delay is not None:
            raise InvalidArgument("Give a delay or a time, not both.")
        if not isinstance(at, datetime) or at.utcoffset() is None:
            raise InvalidArgument("The time must be a datetime with a time zone.")
        delay = max(0, at.timestamp() - now)
    seconds = delay.total_seconds() if isinstance(delay, timedelta) else delay or 0
    if not 0 <= seconds <= MAX_DELAY:
        raise InvalidArgument("A delay is between 0 seconds and 100 years.")
    return now + seconds


def zone(name: str) -> ZoneInfo:
    try:
        return ZoneInfo(name)
    except (ZoneInfoNotFoundError, ValueError, OSError):
        raise InvalidArgument(f"{name!r} is not a time zone. Use a name such as Europe/Paris.") from None


def firing(cron: str, timezone: str, now: float, *, past: bool = False) -> float:
    """The first time after `now` that the expression names, or with `past` the last one up to it."""
    try:
        times = CronSim(cron, datetime.fromtimestamp(now + past, zone(timezone)), reverse=past)
    except CronSimError as error:
        raise InvalidArgument(f"{cron!r} is not a cron expression ({error}). Write five fields: 0 9 * * MON.") from None
    for each in times:
        if (each.timestamp() <= now) == past:  # in a repeated hour, a later clock time may lie in the past
            return each.timestamp()
    raise InvalidArgument(f"{cron!r} names no date in the next 50 years.")
