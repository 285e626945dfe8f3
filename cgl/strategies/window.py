"""Retraining on a sliding window."""

import numpy as np

from cgl import api


class Window(api.Strategy):
    """Start each stage from fresh weights, and train on the last few stages alone. The loss is L.

    A stage that brings no sample does not move the window.

    Fields:
        window_stages: How many stages the window holds, the current one included.
    """

    name = "window"
    display_name = "Window"
    restarts = True

    class Fields(api.Fields):
        window_stages: int = api.Field(3, ge=1, le=1000)

    def __init__(self, settings: api.VisibleFields) -> None:
        super().__init__(settings)
        self.window: list[api.Samples] = []

    def select(self, stage: int, offered: api.Samples, random: np.random.Generator) -> api.Samples:
        if len(offered):
            self.window = [*self.window, offered][-self.settings.window_stages :]
        chosen = sum(self.window[1:], self.window[0]) if self.window else offered
        return chosen.class_balanced() if self.stage_context.balanced and len(chosen) else chosen
