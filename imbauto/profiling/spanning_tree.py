"""Build a minimum spanning tree by Borůvka's (1926) method, reusing precomputed neighbours."""

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from imbauto.arrays import Ints
from imbauto.profiling.space import Nearest, Space


def build_spanning_tree(space: Space, neighbours: Nearest) -> Ints:
    """Return the tree's edges, as pairs of rows.

    Edges are ordered by distance, then by their smaller and their larger row, which makes the
    tree unique. In each round every component but the largest adds its shortest outgoing edge. A
    row is searched only if all its known neighbours are inside and it could still have that edge.
    """
    row_count = len(neighbours.rows)
    rows = np.arange(row_count)
    components, component_count = rows, row_count
    # Each row's nearest row outside its component. After a merge, `distances` is a lower bound.
    targets, distances = rows.copy(), neighbours.distances[:, -1].copy()
    edges = []
    while component_count > 1:
        is_outside = components[neighbours.rows] != components[:, None]
        first_outside = is_outside.argmax(axis=1)
        has_neighbour = is_outside[rows, first_outside]
        targets = np.where(has_neighbour, neighbours.rows[rows, first_outside], targets)
        distances = np.where(has_neighbour, neighbours.distances[rows, first_outside], distances)
        has_target = components[targets] != components
        distances = np.where(
            has_target, distances, np.maximum(distances, neighbours.distances[:, -1])
        )

        min_distances = np.full(component_count, np.inf)
        np.minimum.at(min_distances, components[has_target], distances[has_target])
        is_active = components != np.bincount(components).argmax()
        query_rows = np.flatnonzero(
            is_active & ~has_target & (distances <= min_distances[components])
        )
        points = space.columns.values[:, query_rows]
        nearest_neighbours = space.nearest(points, tags=components, avoid=components[query_rows])
        targets[query_rows] = nearest_neighbours.rows[:, 0]
        distances[query_rows] = nearest_neighbours.distances[:, 0]

        sources = np.flatnonzero(is_active & (components[targets] != components))
        lower_rows, upper_rows = np.sort([sources, targets[sources]], axis=0)
        order = np.lexsort((upper_rows, lower_rows, distances[sources]))
        best_edges = order[np.unique(components[sources[order]], return_index=True)[1]]
        edges.append(np.column_stack([lower_rows[best_edges], upper_rows[best_edges]]))
        links = (
            np.ones(len(best_edges)),
            (components[lower_rows[best_edges]], components[upper_rows[best_edges]]),
        )
        graph = coo_array(links, shape=(component_count, component_count))
        component_count, component_labels = connected_components(graph, directed=False)
        components = component_labels[components]
    return np.unique(np.concatenate(edges), axis=0)
