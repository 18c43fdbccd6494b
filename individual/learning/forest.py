"""Random forests for a yes-or-no label, held as plain arrays.

The method is scikit-learn's: bootstrap samples, the square root of the features tried at each split, Gini
impurity. An evaluation grows 600,000 tiny trees, and scikit-learn spends a millisecond setting up each.
"""

from dataclasses import dataclass

import numba
import numpy as np

MAX_BINS = 256  # splits are exact for features with no more distinct values than this
LEAF = -1

NODE = np.dtype(
    [
        ("feature", "<i4"),  # or LEAF
        ("left", "<i4"),  # for values up to the threshold; the right child comes next
        ("threshold", "<f8"),
        ("weight", "<f8"),  # the draws of the bootstrap sample that reach it
        ("share", "<f8"),  # of those, the positive ones
    ]
)


@dataclass(frozen=True)
class ForestSettings:
    trees: int = 200
    depth: int = 8
    leaf: int = 3  # people at least


@dataclass(frozen=True)
class BinnedFeatures:
    """People's features and labels, prepared once for many forests."""

    values: np.ndarray  # person × feature
    labels: np.ndarray
    bins: np.ndarray  # like `values`
    extents: np.ndarray  # feature × bin × (lowest, highest)

    @classmethod
    def of(cls, values: np.ndarray, labels: np.ndarray) -> "BinnedFeatures":
        bins, extents = np.empty(values.shape, np.uint8), np.empty((values.shape[1], MAX_BINS, 2))
        for feature, column in enumerate(values.T):
            distinct, ranks = np.unique(column, return_inverse=True)
            groups = np.arange(len(distinct)) * min(len(distinct), MAX_BINS) // len(distinct)
            edges = np.searchsorted(groups, np.arange(groups[-1] + 2))
            bins[:, feature] = groups[ranks]
            extents[feature, : groups[-1] + 1] = distinct[np.column_stack([edges[:-1], edges[1:] - 1])]
        return cls(np.array(values, float, order="C"), np.array(labels, bool), bins, extents)

    def beside(self, columns: np.ndarray, extra: np.ndarray) -> "BinnedFeatures":
        """Return these columns, and then one more."""
        added = BinnedFeatures.of(extra[:, None], self.labels)
        return BinnedFeatures(
            np.ascontiguousarray(np.hstack([self.values[:, columns], added.values])),
            self.labels,
            np.ascontiguousarray(np.hstack([self.bins[:, columns], added.bins])),
            np.concatenate([self.extents[columns], added.extents]),
        )


@dataclass(frozen=True)
class Forest:
    nodes: np.ndarray  # of NODE, one tree after another
    roots: np.ndarray
    drawn: np.ndarray  # training row × tree: whether that tree's sample holds it

    def is_sound(self, features: int) -> bool:
        """Return whether every path leads down to a leaf, for trees that come from a file."""
        inner = np.flatnonzero(self.nodes["feature"] != LEAF)
        left, feature = self.nodes["left"][inner], self.nodes["feature"][inner]
        splits = (inner < left) & (left + 1 < len(self.nodes)) & (feature >= 0) & (feature < features)
        roots = (self.roots >= 0) & (self.roots < len(self.nodes))
        return bool(splits.all() and roots.all() and self.drawn.shape[1] == len(self.roots))

    def votes(self, values: np.ndarray, skipped: np.ndarray | None = None) -> tuple[np.ndarray, np.ndarray]:
        """Return each row's mean vote, and how far the splits on each feature moved it from the trees' roots.

        `skipped` (row × tree) names trees to leave out, such as those that were grown on that row.
        """
        skipped = np.zeros((len(values), len(self.roots)), bool) if skipped is None else skipped
        votes, moves = np.zeros(len(values)), np.zeros(values.shape)
        _descend(self.nodes, self.roots, np.array(values, float, order="C"), skipped, votes, moves)
        voters = np.maximum(len(self.roots) - skipped.sum(axis=1), 1)
        return votes / voters, moves / voters[:, None]

    def importances(self, features: int) -> np.ndarray:
        """Return each feature's share of the fall in impurity, averaged over the trees."""
        impurity = self.nodes["weight"] * self.nodes["share"] * (1 - self.nodes["share"])
        splits = np.flatnonzero(self.nodes["feature"] != LEAF)
        left, tree = self.nodes["left"][splits], np.searchsorted(self.roots, splits, "right")
        fall = impurity[splits] - impurity[left] - impurity[left + 1]
        shares = fall / np.bincount(tree, fall)[tree]
        return np.bincount(self.nodes["feature"][splits], shares, features) / (shares.sum() or 1)


def grow(
    data: BinnedFeatures,
    rows: np.ndarray,
    columns: np.ndarray,
    settings: ForestSettings,
    rng: np.random.Generator,
) -> Forest:
    """Return a forest on these rows of `data` that splits only on these columns."""
    most_nodes = min(2 ** (settings.depth + 1), 2 * len(rows) // settings.leaf + 1)
    nodes, roots = np.zeros(settings.trees * most_nodes, NODE), np.zeros(settings.trees, np.int64)
    draws = np.zeros((settings.trees, len(data.labels)))
    rows, columns = np.array(rows, np.int64), np.array(columns, np.int64)
    used = _grow_trees(
        data.bins, data.extents, data.labels, rows, columns, settings.depth, settings.leaf, rng, nodes, roots, draws
    )  # fmt: skip
    return Forest(nodes[:used].copy(), roots, np.ascontiguousarray(draws.T[rows] > 0))


@numba.njit(cache=True, error_model="numpy")
def _grow_trees(
    bins: np.ndarray,
    extents: np.ndarray,
    labels: np.ndarray,
    rows: np.ndarray,
    columns: np.ndarray,
    depth: int,
    leaf: int,
    rng: np.random.Generator,
    nodes: np.ndarray,
    roots: np.ndarray,
    draws: np.ndarray,
) -> int:
    """Fill `nodes`, `roots` and `draws`. Each node owns a span of `members`, which its children divide."""
    members, spans = np.zeros(len(rows), np.int64), np.zeros((2 * len(rows), 3), np.int64)
    tally, used = np.zeros((MAX_BINS, 3)), 0
    for tree in range(len(roots)):
        weights, distinct = draws[tree], 0
        for _ in range(len(rows)):
            row = rows[int(rng.random() * len(rows))]
            if weights[row] == 0:
                members[distinct] = row
                distinct += 1
            weights[row] += 1
        root = cursor = roots[tree] = used
        spans[0, 1], used = distinct, used + 1
        while cursor < used:
            node, (start, end, level) = nodes[cursor], spans[cursor - root]
            here, cursor = members[start:end], cursor + 1
            _describe(node, here, weights, labels)
            if level == depth or len(here) < 2 * leaf or not 0 < node["share"] < 1:
                continue
            last_bin = _choose_split(node, here, weights, labels, bins, extents, columns, leaf, rng, tally)
            if node["feature"] != LEAF:
                middle = start + _partition(here, bins, node["feature"], last_bin)
                left, right = spans[used - root], spans[used - root + 1]
                left[0], left[1], left[2] = start, middle, level + 1
                right[0], right[1], right[2] = middle, end, level + 1
                node["left"], used = used, used + 2
    return used


@numba.njit(error_model="numpy")
def _describe(node: np.void, members: np.ndarray, weights: np.ndarray, labels: np.ndarray) -> None:
    weight = positive = 0.0
    for row in members:
        weight += weights[row]
        positive += weights[row] * labels[row]
    node["feature"], node["weight"], node["share"] = LEAF, weight, positive / weight


@numba.njit(error_model="numpy")
def _choose_split(
    node: np.void,
    members: np.ndarray,
    weights: np.ndarray,
    labels: np.ndarray,
    bins: np.ndarray,
    extents: np.ndarray,
    columns: np.ndarray,
    leaf: int,
    rng: np.random.Generator,
    tally: np.ndarray,
) -> int:
    """Set the node's feature and threshold if a split helps, and return the last bin that goes left."""
    best_gain, best_bin, to_try = 1e-9, 0, int(len(columns) ** 0.5)
    for turn in range(len(columns)):
        pick = turn + int(rng.random() * (len(columns) - turn))
        feature = columns[pick]
        columns[pick], columns[turn] = columns[turn], feature
        lowest, highest = MAX_BINS, 0
        for row in members:
            bin_number = int(bins[row, feature])
            lowest, highest = min(lowest, bin_number), max(highest, bin_number)
            tally[bin_number, 0] += 1
            tally[bin_number, 1] += weights[row]
            tally[bin_number, 2] += weights[row] * labels[row]
        people, weight, positive, previous = 0.0, 0.0, 0.0, lowest
        for bin_number in range(lowest, highest + 1):
            if tally[bin_number, 0] == 0:
                continue
            if leaf <= people <= len(members) - leaf:
                # The fall in Gini impurity, up to a factor that this node's splits share.
                gain = (positive - weight * node["share"]) ** 2 / (weight * (node["weight"] - weight))
                if gain * node["weight"] > best_gain:
                    best_gain, best_bin, node["feature"] = gain * node["weight"], previous, feature
                    node["threshold"] = (extents[feature, previous, 1] + extents[feature, bin_number, 0]) / 2
            people, weight, positive = (
                people + tally[bin_number, 0],
                weight + tally[bin_number, 1],
                positive + tally[bin_number, 2],
            )
            tally[bin_number, 0] = tally[bin_number, 1] = tally[bin_number, 2] = 0
            previous = bin_number
        to_try -= highest > lowest  # a feature that is constant here does not count as tried
        if to_try == 0:
            break
    return best_bin


@numba.njit
def _partition(members: np.ndarray, bins: np.ndarray, feature: int, last_bin: int) -> int:
    left = 0
    for i in range(len(members)):
        if bins[members[i], feature] <= last_bin:
            members[i], members[left] = members[left], members[i]
            left += 1
    return left


@numba.njit(cache=True)
def _descend(
    nodes: np.ndarray,
    roots: np.ndarray,
    values: np.ndarray,
    skipped: np.ndarray,
    votes: np.ndarray,
    moves: np.ndarray,
) -> None:
    for tree in range(len(roots)):
        for row in range(len(values)):
            if skipped[row, tree]:
                continue
            node = nodes[roots[tree]]
            while node["feature"] != LEAF:
                child = nodes[node["left"] + (values[row, node["feature"]] > node["threshold"])]
                moves[row, node["feature"]] += child["share"] - node["share"]
                node = child
            votes[row] += node["share"]
