"""A replay method: each stage also trains on a uniform sample of all that came before it."""

import numpy as np

from sweep import plugin


class Reservoir(plugin.Strategy):
    name = "reservoir"

    class Fields(plugin.Fields):
        reservoir_size: int = plugin.Field(100, ge=0)

    memory: plugin.Samples | None = None
    tickets = np.empty(0)  # a random number for each sample in the memory; the lowest stay

    def select(
        self, stage: int, offered: plugin.Samples, random: np.random.Generator
    ) -> plugin.Samples:
        samples = offered if self.memory is None else self.memory + offered
        tickets = np.append(self.tickets, random.random(len(offered)))
        stay = np.argsort(tickets)[: self.settings.reservoir_size]
        self.memory, self.tickets = samples[stay], tickets[stay]
        return samples
