"""Which devices fail whatever they are given. Knows nothing of Ray."""

from collections import Counter

ERRORS_IN_A_ROW = 3


class Health:
    """Counts each device's errors in a row. A device that is taken out stays out for the sweep."""

    def __init__(self) -> None:
        self.out: dict[str, str] = {}  # the cause, by the device's name
        self._errors: Counter[str] = Counter()

    def succeeded(self, device: str) -> None:
        """A trial has come to its end on this device."""
        del self._errors[device]

    def failed(self, device: str, error: str) -> None:
        """A trial has ended in an error for which the device seems to be at fault."""
        self._errors[device] += 1
        if self._errors[device] >= ERRORS_IN_A_ROW:
            self.take_out(device, f"{ERRORS_IN_A_ROW} device errors in a row, the last {error}")

    def take_out(self, device: str, cause: str) -> None:
        """No more trials are to run on this device."""
        self.out.setdefault(device, cause)

    def summary(self) -> str:
        """Each cause, with the devices that were taken out for it."""
        devices: dict[str, list[str]] = {}
        for device, cause in self.out.items():
            devices.setdefault(cause, []).append(device)
        return "".join(f"\n  {', '.join(names)}: {cause}" for cause, names in devices.items())
