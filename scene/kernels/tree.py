"""A tree of bounding boxes over points or triangles, sixteen to a node."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from cuescope.scene.kernels import aligned, frozen, inlined, kernel
from cuescope.scene.kernels.lanes import WIDTH
from cuescope.scene.mesh import Floats, Indices, Singles

MOST_LEVELS = 8
_INDEX_BITS = 32


class Tree(NamedTuple):
    """Every level is full but for its last node, so lane `k` of a level's node `n` leads to `16 n + k` in the next."""

    boxes: Singles  # (nodes, 6, 16): each child's low and high corner; infinite where there is no child
    starts: NDArray[np.int64]  # each level's first node, from the root down
    leaves: Singles  # (leaves, 3, 16) points, or (leaves, 9, 16) triangles as a corner and two edges
    order: Indices  # the index, as given, of each item in the leaves


def point_tree(points: Floats) -> Tree:
    return _build(points, np.arange(len(points))[:, None])


def triangle_tree(vertices: Floats, faces: Indices) -> Tree:
    return _build(vertices, faces)


def _build(positions: Floats, items: NDArray[np.integer]) -> Tree:
    vertices, corners = frozen(positions, np.float32), frozen(items, np.int32)
    centres = np.ascontiguousarray(sum(vertices.take(column, axis=0) for column in corners.T))
    keys = np.arange(len(corners), dtype=np.int64)
    _arrange(centres, keys, np.empty((8 * MOST_LEVELS, 2), np.int64))
    order = keys.astype(np.int32)

    count = -(-len(order) // WIDTH)
    leaves, bounds = aligned((count, 3 * corners.shape[1], WIDTH), np.float32), np.empty((count, 6), np.float32)
    _fill(vertices, corners, order, leaves, bounds)
    levels: list[Singles] = []
    while not levels or len(bounds) > 1:
        padded = np.vstack([bounds, np.full((-len(bounds) % WIDTH, 6), np.nan, np.float32)])
        level = padded.reshape(-1, WIDTH, 6).transpose(0, 2, 1)
        bounds = np.hstack([np.fmin.reduce(level[:, :3], axis=2), np.fmax.reduce(level[:, 3:], axis=2)])
        levels.insert(0, level)
    boxes = np.concatenate(levels, out=aligned((sum(map(len, levels)), 6, WIDTH), np.float32))
    boxes[np.isnan(boxes)] = np.inf
    return Tree(boxes, np.cumsum([0, *map(len, levels[:-1])], dtype=np.int64), leaves, order)


@inlined
def _select(keys: NDArray[np.int64], start: int, stop: int, rank: int) -> None:
    """Moves the keys below the one of this rank in front of it. The inner loop has no branch to mispredict."""
    while stop - start > 1:
        chosen = start + (start * 40503 + stop * 2654435761) % (stop - start)
        pivot = keys[chosen]
        keys[chosen] = keys[stop - 1]
        split = np.uint64(start)
        for index in range(np.uint64(start), np.uint64(stop - 1)):
            key = keys[index]
            keys[index] = keys[split]
            keys[split] = key
            split += np.uint64(key < pivot)
        keys[stop - 1] = keys[split]
        keys[split] = pivot
        place = int(np.int64(split))
        if place > rank:
            stop = place
        elif place + 1 < rank:
            start = place + 1
        else:
            return


@kernel
def _arrange(centres: Singles, keys: NDArray[np.int64], ranges: NDArray[np.int64]) -> None:
    """Halves the items along their widest axis, again and again. A key is a coordinate above an item's index."""
    ranges[0, 0], ranges[0, 1] = 0, len(keys)
    waiting = 1
    while waiting:
        waiting -= 1
        start, stop = ranges[waiting, 0], ranges[waiting, 1]
        if stop - start <= WIDTH:
            continue
        axis, origin, extent = 0, 0.0, -1.0
        for candidate in range(3):
            low = high = centres[np.uint32(keys[start]), candidate]
            for index in range(start, stop, 1 + (stop - start) // 64):
                value = centres[np.uint32(keys[index]), candidate]
                low, high = value if value < low else low, value if value > high else high
            if high - low > extent:
                axis, origin, extent = candidate, low, high - low
        zoom = 2.0**24 / (extent + 1e-30)
        for index in range(np.uint64(start), np.uint64(stop)):
            item = np.uint32(keys[index])
            position = (centres[item, axis] - origin) * zoom
            position = position if position < 2.0**30 else 2.0**30
            keys[index] = int(position if position > -(2.0**30) else -(2.0**30)) << _INDEX_BITS | item
        block = WIDTH
        while block * WIDTH < stop - start:
            block *= WIDTH
        middle = start + (stop - start + 2 * block - 1) // (2 * block) * block
        _select(keys, start, stop, middle)
        ranges[waiting, 1], ranges[waiting + 1, 0], ranges[waiting + 1, 1] = middle, middle, stop
        waiting += 2


@kernel
def _fill(vertices: Singles, corners: Indices, order: Indices, leaves: Singles, bounds: Singles) -> None:
    for leaf in range(len(leaves)):
        for axis in range(3):
            low, high = np.float32(np.inf), np.float32(-np.inf)
            for lane in range(WIDTH):
                slot = leaf * WIDTH + lane
                item = order[slot if slot < len(order) else -1]  # the last leaf repeats its last item
                first = np.float32(0)
                for corner in range(corners.shape[1]):
                    value = vertices[np.uint32(corners[item, corner]), axis]
                    leaves[leaf, 3 * corner + axis, lane] = value - first
                    first = first if corner else value
                    low, high = value if value < low else low, value if value > high else high
            bounds[leaf, axis], bounds[leaf, 3 + axis] = low, high
