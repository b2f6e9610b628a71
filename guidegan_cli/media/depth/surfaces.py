"""The local geometry of a float32 depth map whose holes are zeros."""

import numpy as np

SLOPE_STEP, SLOPE_WINDOW = 2, 5  # pixels
# Lengths below are in a pixel's footprint, depth / focal length, so they hold in any unit.
NEIGHBOR_RADIUS = 5
NEIGHBOR_WINDOW_RADIUS = 2
MIN_NEIGHBOR_COUNT = 9
PRUNING_PASSES = 3
MIN_GRAZING_EXTENT = 0.025  # in focal lengths. A plane this long is a floor, and a shorter one a curtain at an edge.


def compute_disparity_slopes(depth: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the disparity's relative change per pixel along x and y. Each is taken on the smoother side."""
    from scipy.ndimage import uniform_filter  # Deferred: most runs write no point cloud.

    disparity, slopes = _to_disparity(depth), []
    for axis in (1, 0):
        before, after = (_shift(disparity, step, axis) for step in (-SLOPE_STEP, SLOPE_STEP))
        backward, forward = disparity - before, after - disparity
        one_sided = np.where(np.isnan(backward) | (abs(forward) < abs(backward)), forward, backward)
        is_smooth = abs(forward - backward) < 0.02 * disparity
        slope = np.where(is_smooth, (forward + backward) / 2, one_sided) / SLOPE_STEP
        is_known = np.isfinite(slope)
        total, weight = (uniform_filter(x, SLOPE_WINDOW) for x in (np.nan_to_num(slope), is_known.astype(np.float32)))
        slopes.append(np.nan_to_num(total / np.maximum(weight, 1e-3) / disparity))
    return slopes[0], slopes[1]


def find_flying_pixels(depth: np.ndarray, focal_length: float) -> np.ndarray:
    """Return the pixels that belong to no surface: those between two at an edge, and isolated ones."""
    disparity = _to_disparity(depth)
    is_grazing_plane = _find_grazing_planes(disparity, focal_length)
    kept = np.where(depth > 0, depth, np.nan)
    for _ in range(PRUNING_PASSES):  # Removing a pixel can isolate its neighbors.
        kept[(_count_neighbors(kept, focal_length) < MIN_NEIGHBOR_COUNT) & ~is_grazing_plane] = np.nan
    return np.isnan(kept) & (depth > 0)


def _count_neighbors(depth: np.ndarray, focal_length: float) -> np.ndarray:
    (height, width), radius = depth.shape, NEIGHBOR_WINDOW_RADIUS
    padded, footprint = np.pad(depth, radius, mode="reflect"), depth / np.float32(focal_length)
    counts = np.zeros(depth.shape, np.int8)
    for y, x in np.ndindex(2 * radius + 1, 2 * radius + 1):
        if lateral_squared := (y - radius) ** 2 + (x - radius) ** 2:
            tolerance = (NEIGHBOR_RADIUS**2 - lateral_squared) ** 0.5 * footprint
            counts += abs(padded[y : y + height, x : x + width] - depth) < tolerance
    return counts


def _find_grazing_planes(disparity: np.ndarray, focal_length: float) -> np.ndarray:
    """Return where the disparity keeps its local slope, along its steeper axis, for a long way on both sides."""
    extent, changes = max(4, round(MIN_GRAZING_EXTENT * focal_length)), []
    for axis in (0, 1):
        near, far = ([_shift(disparity, sign * step, axis) - disparity for sign in (-1, 1)] for step in (2, extent))
        expected = (near[1] - near[0]) * (extent / 4)
        changes.append((abs(expected), np.maximum(abs(far[1] - expected), abs(far[0] + expected))))
    steepest = np.fmax(changes[0][0], changes[1][0])
    vertical, horizontal = ((change == steepest) & (error < 0.25 * change) for change, error in changes)
    return vertical | horizontal


def _to_disparity(depth: np.ndarray) -> np.ndarray:
    return 1 / np.where(depth > 0, depth, np.nan)


def _shift(values: np.ndarray, step: int, axis: int) -> np.ndarray:
    """Return the value `step` pixels further along `axis`, or NaN beyond the image."""
    shifted, length = np.full_like(values, np.nan), max(0, values.shape[axis] - abs(step))
    target, source = (slice(start, start + length) for start in (max(0, -step), max(0, step)))
    shifted.swapaxes(0, axis)[target] = values.swapaxes(0, axis)[source]
    return shifted
