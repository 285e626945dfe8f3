"""A cache that threads can share."""

from collections.abc import Callable, Hashable
from threading import Lock
from typing import Generic, TypeVar

T = TypeVar("T")


class Once(Generic[T]):
    """Makes each key's value once. Threads wait only for the key that they need."""

    def __init__(self) -> None:
        self._values: dict[Hashable, T] = {}
        self._locks: dict[Hashable, Lock] = {}

    def get(self, key: Hashable, make: Callable[[], T]) -> T:
        """The value of `key`."""
        with self._locks.setdefault(key, Lock()):
            if key not in self._values:
                self._values[key] = make()
            return self._values[key]
