"""A replay method: each stage also trains on a uniform sample of all that came before it."""

import numpy as np

from sweep import plugin


class Reservoir(plugin.Strategy):
    name = "reservoir"

    class Fields(plugin.Fields):
        reservoir_size: int = plugin.Field(100, ge=0)

    memory: plugin.Samples | None = None
    tickets = np.empty(0)  # a random number for each sample in the memory; the lowest stay
    seen = np.empty(0, str)  # a stream can offer a node again, and it must not get a second ticket

    def select(
        self, stage: int, offered: plugin.Samples, random: np.random.Generator
    ) -> plugin.Samples:
        memory = offered[:0] if self.memory is None else self.memory
        new = offered[~np.isin(offered.distinct_ids, self.seen)]
        tickets = np.append(self.tickets, random.random(len(new)))
        stay = np.argsort(tickets)[: self.settings.reservoir_size]
        self.memory, self.tickets = (memory + new)[stay], tickets[stay]
        self.seen = np.append(self.seen, new.distinct_ids)
        return memory + offered
