"""From SMILES to graphs of atoms and bonds, with RDKit: `pip install 'cgl-sweep[molecules]'`.

The features are DGL-LifeSci's canonical ones, in its order. An atom has 74: its element (43), its
degree (11), its implicit valence (7), its charge, its radical electrons, its hybridisation (5),
whether it is aromatic, and its hydrogens (5). A bond is an edge in each direction, and has 12: its
type (4), whether it is conjugated, whether it is in a ring, and its stereo (6). A value outside
these lists, such as a rare element, leaves its group of features at zero.

To find repeated molecules, the implicit valence and the stereo are left aside. So all spellings of
a molecule are the same one, and so are its stereoisomers, which the features hardly tell apart. A
salt is not the same as its parent, since it has more atoms.
"""

from array import array
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np

from cgl.common.errors import InputError
from cgl.io import limits
from cgl.io.collections.same import first_copies

_ELEMENTS = (  # noqa: SIM905
    "C N O S F Si P Cl Br Mg Na Ca Fe As Al I B V K Tl Yb Sb Sn Ag Pd Co Se Ti Zn H Li Ge Cu Au Ni "
    "Cd In Mn Zr Cr Pt Hg Pb"
).split()
_HYBRIDISATIONS = ("SP", "SP2", "SP3", "SP3D", "SP3D2")
_BOND_TYPES = ("SINGLE", "DOUBLE", "TRIPLE", "AROMATIC")
_STEREO = ("STEREONONE", "STEREOANY", "STEREOZ", "STEREOE", "STEREOCIS", "STEREOTRANS")
#: RDKit's method for each property, and the values that get a feature each. None is a number.
_OF_ATOM = {
    "GetSymbol": _ELEMENTS,
    "GetDegree": range(11),
    "GetNumImplicitHs": range(7),
    "GetFormalCharge": None,
    "GetNumRadicalElectrons": None,
    "GetHybridization": _HYBRIDISATIONS,
    "GetIsAromatic": None,
    "GetTotalNumHs": range(5),
}
_OF_BOND = {
    "GetBondType": _BOND_TYPES,
    "GetIsConjugated": None,
    "IsInRing": None,
    "GetStereo": _STEREO,
}
_IMPLICIT_VALENCE, _BOND_STEREO = slice(54, 61), slice(6, 12)  # among the features


@dataclass(frozen=True)
class Molecules:
    """The graphs of the strings that are `parsed`, as `GraphCollection` holds them."""

    parsed: np.ndarray  # [strings] Boolean
    x: np.ndarray
    edges: np.ndarray
    edge_x: np.ndarray
    node_ptr: np.ndarray
    edge_ptr: np.ndarray

    def same(self) -> np.ndarray:
        """For each molecule, the number of the first one that is the same."""
        x = np.delete(self.x, _IMPLICIT_VALENCE, axis=1)
        edge_x = np.delete(self.edge_x, _BOND_STEREO, axis=1)
        return first_copies(x, self.edges, edge_x, self.node_ptr)


class _Features:
    """Of many atoms or bonds. Few of them differ, so each kind is encoded only once."""

    def __init__(self, owner: type, properties: dict[str, Any]) -> None:
        self._methods = [getattr(owner, name) for name in properties]
        self._choices = list(properties.values())
        self._kinds: dict[tuple[Any, ...], int] = {}
        self._rows = array("i")

    def add(self, item: Any) -> None:
        kind = tuple([method(item) for method in self._methods])
        self._rows.append(self._kinds.setdefault(kind, len(self._kinds)))

    def matrix(self) -> np.ndarray:
        groups = []
        for position, choices in enumerate(self._choices):
            values = [kind[position] for kind in self._kinds]
            if choices is None:
                groups.append(np.array(values, np.float32)[:, None])
            else:
                words = np.array(list(map(str, values)), str)
                groups.append(words[:, None] == np.array(choices, str))
        return np.hstack(groups, dtype=np.float32)[np.asarray(self._rows)]


def parse(name: str, strings: Iterable[str]) -> Molecules:
    """The molecules of the table `name`. Atoms keep the order that they have in their string."""
    try:
        from rdkit import Chem, rdBase
    except ImportError:
        raise InputError(
            f"{name}: reading SMILES needs RDKit; install it with "
            "pip install 'cgl-sweep[molecules]'"
        ) from None
    options = Chem.SmilesParserParams()
    options.parseName = False  # or else a stray space would cut a molecule short
    atoms, bonds = _Features(Chem.Atom, _OF_ATOM), _Features(Chem.Bond, _OF_BOND)
    parsed, node_ptr, edge_ptr, ends = [], [0], [0], array("q")
    with rdBase.BlockLogs():
        for text in strings:
            is_plain = text and text.isascii() and text.isprintable()  # RDKit skips other signs
            molecule = Chem.MolFromSmiles(text, options) if is_plain else None
            parsed.append(molecule is not None)
            if molecule is None:
                continue
            first = node_ptr[-1]
            for atom in map(molecule.GetAtomWithIdx, range(molecule.GetNumAtoms())):
                atoms.add(atom)
            for bond in map(molecule.GetBondWithIdx, range(molecule.GetNumBonds())):
                bonds.add(bond)
                begin, end = first + bond.GetBeginAtomIdx(), first + bond.GetEndAtomIdx()
                ends.extend((begin, end, end, begin))
            node_ptr.append(first + molecule.GetNumAtoms())
            edge_ptr.append(len(ends) // 2)
            limits.check_collection(name, nodes=node_ptr[-1])
    return Molecules(
        np.array(parsed, bool),
        atoms.matrix(),
        np.asarray(ends).reshape(-1, 2).T.copy(),
        bonds.matrix().repeat(2, axis=0),
        np.array(node_ptr),
        np.array(edge_ptr),
    )
