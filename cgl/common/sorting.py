"""Sorting and numbering for tens of millions of rows, where the usual calls wait on memory."""

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

_BLOCK = 1 << 13  # names that fit a core's cache
_WORD = 8  # bytes
_ODD = np.uint64(0x9E3779B97F4A7C15)  # spreads a word's bits when it multiplies


def sorted_order(keys: np.ndarray) -> np.ndarray:
    """A stable `np.argsort` of int64 keys, none of them negative.

    NumPy sorts values several times faster than positions, so each value carries its position in
    its last bits. If the key's own last bits must make room, a second sort finds little left to do.
    """
    bits = len(keys).bit_length()
    dropped = max(0, int(keys.max(initial=0)).bit_length() + bits - 63)
    order = keys >> dropped
    order <<= bits
    order |= np.arange(len(keys))
    order.sort()
    order &= (1 << bits) - 1
    return order[np.argsort(keys[order], kind="stable")] if dropped else order


def numbered(names: pd.Series) -> tuple[np.ndarray, pd.Index]:
    """As `pd.factorize` with `sort`, and faster for names of one length, as addresses are.

    Those are numbered by their hashes, and each is then compared with the name of its number.
    """
    if not (blocks := _blocks(names)):
        return pd.factorize(names, sort=True)
    codes, hashes = pd.factorize(np.concatenate([_hashes(block) for block in blocks]))
    distinct, start, known = np.empty(len(hashes), blocks[0].dtype), 0, 0
    for block in blocks:
        own = codes[start : start + len(block)]
        new = own >= known  # since codes count up in order of appearance
        distinct[own[new]] = block[new]
        if distinct.take(own).tobytes() != block.tobytes():
            return pd.factorize(names, sort=True)
        start, known = start + len(block), max(known, own.max() + 1)
    order = _alphabetical(distinct)
    place = np.empty(len(order), np.int32)
    place[order] = np.arange(len(order))
    offsets = pa.py_buffer(np.arange(len(order) + 1) * distinct.itemsize)
    text = pa.LargeStringArray.from_buffers(len(order), offsets, pa.py_buffer(distinct[order]))
    return place[codes], pd.Index(pd.array(text, names.dtype))


def _blocks(names: pd.Series) -> list[np.ndarray]:
    """Views of the names as bytes, or none unless all have the same length, of a word at least."""
    if not isinstance(names.dtype, pd.StringDtype) or names.empty:
        return []
    text = pa.table({"names": names})["names"].cast(pa.large_string())
    shortest, width = pc.min_max(pc.binary_length(text)).as_py().values()
    if text.null_count or shortest < max(width, _WORD):
        return []
    blocks = []
    for chunk in filter(len, text.chunks):
        _, offsets, content = chunk.buffers()
        first = np.frombuffer(offsets, np.int64, chunk.offset + 1)[-1]
        whole = np.frombuffer(content, f"S{width}", len(chunk), first)
        blocks += np.split(whole, range(_BLOCK, len(whole), _BLOCK))
    return blocks


def _words(names: np.ndarray, start: int, kind: str) -> np.ndarray:
    """Each name's word from this byte on, or its last word."""
    start = min(start, names.itemsize - _WORD)
    return np.ndarray(len(names), kind, names, start, names.strides)


def _hashes(names: np.ndarray) -> np.ndarray:
    found = np.zeros(len(names), np.uint64)
    for start in range(0, names.itemsize, _WORD):
        found ^= _words(names, start, "u8")
        found *= _ODD
        found ^= found >> np.uint64(32)
    return found


def _alphabetical(names: np.ndarray) -> np.ndarray:
    """Their order. Sorting by the first word that differs leaves the full sort little to do."""
    some = names[:_BLOCK].view(np.uint8).reshape(-1, names.itemsize)
    start = int((some != some[0]).any(axis=0).argmax())
    order = sorted_order((_words(names, start, ">u8") >> np.uint64(1)).astype(np.int64))
    return order[np.argsort(names[order], kind="stable")]
