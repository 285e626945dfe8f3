"""What a manifest records of one set of data."""

from pydantic import BaseModel


class DataEntry(BaseModel):
    """One set of data."""

    name: str  # of its file or folder
    counts: dict[str, int]
    fingerprint: str
    synthetic: bool
    classes: list[str]  # what each number of the stored labels stands for
    own_split: bool = False
    value_unit: str | None = None  # None for a stream, and in folders from before it was stored
