"""Who wants to hear that a journal has grown."""

from collections.abc import Callable


class Watchers:
    """The callbacks of `Store.watch`, usable from any thread."""

    def __init__(self) -> None:
        self._callbacks: dict[str, set[Callable[[int], None]]] = {}

    def add(self, session_id: str, notify: Callable[[int], None]) -> Callable[[], None]:
        self._callbacks.setdefault(session_id, set()).add(notify)

        def remove() -> None:
            callbacks = self._callbacks.get(session_id, set())
            callbacks.discard(notify)
            if not callbacks:
                self._callbacks.pop(session_id, None)

        return remove

    def notify(self, session_id: str, head: int) -> None:
        for callback in tuple(self._callbacks.get(session_id, ())):
            callback(head)

    def ids(self) -> list[str]:
        return list(self._callbacks)

    def __bool__(self) -> bool:
        return bool(self._callbacks)
