"""Finding rows whose inputs are near copies of each other, such as readings of one batch.

Such rows usually share part of their error. A fold that holds out only some of them measures the
scatter within a batch, and says nothing of the error on a new one. Only inputs are looked at.
"""

import numpy as np

from basisfit.arrays import Floats, Ints
from basisfit.data.design import log_offset
from basisfit.seeds import generator

# Rows are near copies if they scatter by less than this share of each input's deviation.
MAX_RELATIVE_SCATTER = 0.1
# With fewer settings, scattered inputs fall into tight pairs by chance.
MIN_SETTINGS = 12
# Holding out one of fewer clusters would leave too few to fit anything.
MIN_CLUSTERS = 4
# Single linkage takes time and memory as the square of this number, so larger tables are sampled.
MAX_LINKED_SETTINGS = 2_000
# Clusters are real if most of them stay apart when the linking distance grows by this factor.
SEPARATION = 2.5
# Along one input, chance leaves such gaps far more often.
SEPARATION_ON_A_LINE = 4.0
# That share is not all of them, because two batches may be made at nearly the same setting.
MIN_SHARE_APART = 0.7
# The dense end of a skewed input forms one large clump, which is no batch.
MAX_SHARE_IN_ONE_CLUSTER = 0.4
# In standard deviations: far enough that another label or a gap always parts two rows.
LABEL_DISTANCE = 10.0


def _standardised(values: Floats) -> Floats:
    """Return a numeric input in standard deviations, on the scale on which its steps are even."""
    offset = log_offset(values)
    if offset is not None:
        values = np.log(values + offset)
    missing = np.isnan(values)
    if missing.all():
        return np.zeros(len(values))
    values = values / (np.nanmax(np.abs(values)) or 1)
    scores = (values - np.nanmean(values)) / (np.nanstd(values) or 1)
    return np.where(missing, np.nanmax(scores) + LABEL_DISTANCE, scores)


def _are_near_copies(coordinates: Floats, clusters: Ints) -> bool:
    sizes = np.bincount(clusters)
    if np.median(sizes) < 2 or sizes.max() > MAX_SHARE_IN_ONE_CLUSTER * len(clusters):
        return False
    centres = np.column_stack([np.bincount(clusters, values) / sizes for values in coordinates.T])
    squares = np.sum((coordinates - centres[clusters]) ** 2, axis=0)
    scatter = np.sqrt(squares / (len(clusters) - len(sizes)))
    return bool((scatter <= MAX_RELATIVE_SCATTER).all())


def _single_linkage_clusters(coordinates: Floats) -> Ints | None:
    """Cut the single-linkage tree where the clusters are most stable, if they are stable at all."""
    from scipy.cluster.hierarchy import fcluster, linkage

    separation = SEPARATION if coordinates.shape[1] > 1 else SEPARATION_ON_A_LINE
    tree = linkage(coordinates, "single")
    distances = tree[:, 2]
    cluster_counts = len(coordinates) - np.searchsorted(distances, distances, "right")
    counts_apart = len(coordinates) - np.searchsorted(distances, separation * distances, "right")
    share_apart = counts_apart / cluster_counts
    is_candidate = (counts_apart >= MIN_CLUSTERS) & (cluster_counts <= len(coordinates) / 2)
    is_candidate &= share_apart >= MIN_SHARE_APART
    candidates = np.flatnonzero(is_candidate)
    for cut in candidates[np.argsort(-share_apart[candidates], kind="stable")]:
        clusters = fcluster(tree, distances[cut], "distance") - 1
        if _are_near_copies(coordinates, clusters):
            return clusters
    return None


def clusters_of(numbers: list[Floats], labels: list[Floats]) -> Ints | None:
    """Return the cluster of each distinct setting, or None if they form no tight clusters.

    `numbers` has the values of each numeric input, and `labels` the codes of each category.
    """
    if not numbers or len(numbers[0]) < MIN_SETTINGS:
        return None
    columns = [_standardised(values) for values in numbers]
    columns += [LABEL_DISTANCE * np.unique(codes, return_inverse=True)[1] for codes in labels]
    count = len(numbers[0])
    if count <= MAX_LINKED_SETTINGS:
        return _single_linkage_clusters(np.column_stack(columns))

    drawn = generator("clusters").choice(count, MAX_LINKED_SETTINGS, replace=False)
    sample = np.column_stack([values[drawn] for values in columns])
    clusters = _single_linkage_clusters(sample)
    if clusters is None:
        return None
    from scipy.spatial import KDTree

    return clusters[KDTree(sample).query(np.column_stack(columns))[1]]
