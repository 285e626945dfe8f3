"""The plug-in behind the folder `3`. Its hash is in the stored ids, so it must not be edited."""

from sweep import plugin


class Fewer(plugin.Strategy):
    name = "fewer"

    class Fields(plugin.Fields):
        fewer_samples: int = plugin.Field(4, ge=1)

    def select(self, stage, offered, random):
        return offered[random.permutation(len(offered))[: self.settings.fewer_samples]]
