"""A tree of prefixes in arrays, which kernels add to and Python prunes."""

from typing import NamedTuple

import numpy as np
from numpy import ndarray as Array

from bornlm.compute.jit import helper, kernel
from bornlm.inference.beam import KeyTable, find_or_add, forget

NO_PARENT = -1


class Tree(NamedTuple):
    """Node 0 is the root, and parents come before their children. A user keeps its own columns beside these."""

    parents: Array
    labels: Array
    size: Array  # (1): how many nodes are in use


def new_tree(capacity: int) -> Tree:
    return Tree(np.full(capacity, NO_PARENT, np.int32), np.zeros(capacity, np.int32), np.ones(1, np.int64))


@helper
def room_in(tree: Tree) -> int:
    """How many more nodes fit. `append` and `child` do not check."""
    return len(tree.parents) - tree.size[0]


@helper
def append(tree: Tree, parent: int, label: int) -> int:
    """A new node, even if the parent has a child with this label."""
    node = tree.size[0]
    tree.parents[node], tree.labels[node], tree.size[0] = parent, label, node + 1
    return node


@helper
def child(tree: Tree, children: KeyTable, parent: int, label: int) -> tuple[int, bool]:
    """The parent's one child with this label, and whether it is new. `children` has room for a key for each node."""
    node = find_or_add(children, _edge(parent, label), tree.size[0])
    if node < tree.size[0]:
        return node, False
    return append(tree, parent, label), True


def path_to(tree: Tree, node: int) -> Array:
    """The nodes from the root's child down to `node`."""
    return lineage(tree, np.array([node]))[1:]


def lineage(tree: Tree, nodes: Array) -> Array:
    """These nodes and all their ancestors, in rising order."""
    marks = np.zeros(tree.size[0], np.bool_)
    _mark_ancestors(tree.parents, nodes.astype(np.int64), marks)
    return np.flatnonzero(marks)


def keep_only(tree: Tree, kept: Array, *columns: Array) -> Array:
    """Move the nodes `kept`, which rise, to the front of the tree and of `columns`. Returns each old node's new number.

    A node whose parent is not kept has NO_PARENT afterwards.
    """
    renumbered = np.full(tree.size[0] + 1, NO_PARENT, np.int32)  # the last is for NO_PARENT itself
    renumbered[kept] = np.arange(len(kept))
    tree.parents[: len(kept)], tree.size[0] = renumbered[tree.parents[kept]], len(kept)
    for column in (tree.labels, *columns):
        column[: len(kept)] = column[kept]
    return renumbered


def doubled(column: Array) -> Array:
    return np.concatenate([column, column])


def doubled_tree(tree: Tree) -> Tree:
    return Tree(doubled(tree.parents), doubled(tree.labels), tree.size)


@kernel
def index_children(tree: Tree, children: KeyTable) -> None:
    """Make `children` list just the tree's nodes, as it must after `keep_only`."""
    forget(children)
    for node in range(1, tree.size[0]):
        if tree.parents[node] != NO_PARENT:
            find_or_add(children, _edge(tree.parents[node], tree.labels[node]), node)


@helper
def _edge(parent: int, label: int) -> np.uint64:
    return np.uint64((np.int64(parent) << 32) | label)


@kernel
def _mark_ancestors(parents: Array, nodes: Array, marks: Array) -> None:
    for node in nodes:
        while node != NO_PARENT and not marks[node]:
            marks[node], node = True, parents[node]
