"""Which values of a depth map are measurements and which mark holes."""

from dataclasses import dataclass

import numpy as np

from guidegan_cli.errors import GuideganError

MIN_DISTINCT_NEGATIVES = 3  # One or two negative values are hole markers, such as -1 and -9999.
MAX_RELATIVE_ZERO_FRACTION = 0.01  # More zeros than this are a sensor's holes.


def get_valid_mask(depth: np.ndarray) -> np.ndarray:
    """Return where standardized depth is valid, which is where it is positive and finite."""
    return (depth > 0) & np.isfinite(depth)


@dataclass(frozen=True)
class DepthConvention:
    """How one depth map marks its holes. NaN, infinity and masked values are always holes.

    Attributes:
        invalid: A further value that marks a hole.
        is_relative: Whether zero and negative values are valid. Otherwise they are holes.
    """

    invalid: float | None = None
    is_relative: bool = False

    @classmethod
    def infer(cls, depth: np.ndarray, invalid: float | None = None, is_relative: bool = False) -> "DepthConvention":
        """Complete what the caller declared from the values themselves."""
        if invalid is None and not is_relative and depth.dtype.name in ("uint16", "int16"):
            invalid = np.iinfo(depth.dtype).max  # what a 16-bit sensor reports when it is out of range
        return cls(invalid, is_relative or _has_relative_values(depth))

    def get_valid_mask(self, depth: np.ndarray) -> np.ndarray:
        values = np.asarray(depth)
        valid = np.isfinite(values) if self.is_relative else get_valid_mask(values)
        if self.invalid is not None:
            with np.errstate(over="ignore"):  # A marker beyond the type's range matches nothing.
                valid &= values != self.invalid
        return valid & ~np.ma.getmask(depth)

    def standardize(self, depth: np.ndarray) -> tuple[np.ndarray, float]:
        """Return the depth with positive measurements and zero holes, and the offset that was added to it."""
        values, valid = np.asarray(depth), self.get_valid_mask(depth)
        if not valid.any():
            raise GuideganError(
                "Every value is a hole (zero, negative, NaN, infinite or an invalid marker). "
                "If zero and negative values are valid, use `relative`."
            )
        if not self.is_relative:
            return np.where(valid, values, 0), 0
        # The networks are scale-invariant, so the range is moved to [span, 2 × span], where precision is even.
        minimum, maximum = float(values[valid].min()), float(values[valid].max())
        offset = (maximum - minimum or 1) - minimum
        return np.where(valid, values.astype(np.float64) + offset, 0), offset

    def cast(self, depth: np.ndarray, dtype: np.dtype) -> np.ndarray:
        """Convert floats to `dtype`, without overflowing it or rounding to a hole marker. It overwrites `depth`."""
        if dtype.kind == "f":
            limits = np.finfo(dtype)
            minimum = limits.min if self.is_relative else limits.smallest_subnormal
            return depth.clip(minimum, limits.max, out=depth).astype(dtype, copy=False)
        integer_limits = np.iinfo(dtype)
        lowest = integer_limits.min if self.is_relative else 1
        rounded = np.rint(depth, out=depth).clip(lowest, integer_limits.max, out=depth).astype(dtype)
        if self.invalid is not None and lowest <= self.invalid <= integer_limits.max:
            rounded[rounded == self.invalid] = self.invalid + (1 if self.invalid == lowest else -1)
        return rounded


def mask_low_confidence(depth: np.ndarray, confidence: np.ndarray, convention: DepthConvention) -> np.ndarray:
    """Return `depth` with holes wherever `confidence` is zero, which is ARKit's lowest level."""
    if confidence.shape != depth.shape:
        sizes = "is {}×{} and its confidence map {}×{}".format(*depth.shape[::-1], *confidence.shape[::-1])
        raise GuideganError(f"The depth map {sizes}: they must have the same size.")
    is_confident = np.ma.filled(confidence, 0) > 0
    if not is_confident.any():
        raise GuideganError("Its confidence map is zero everywhere, so it has no depth to use.")
    marker = np.nan if convention.is_relative and depth.dtype.kind == "f" else 0
    return np.ma.array(np.where(is_confident, depth, marker), mask=~is_confident | np.ma.getmask(depth))


def find_wide_holes(holes: np.ndarray, max_size: int) -> np.ndarray:
    """Return the parts of `holes` in which a square fits whose side is over `max_size`."""
    from scipy.ndimage import grey_opening  # Deferred: few runs need it.

    if max_size >= min(holes.shape):
        return np.zeros_like(holes)
    return grey_opening(holes, size=(max_size + 1, max_size + 1), mode="constant")


def standardize_depth(depth: np.ndarray) -> np.ndarray:
    """Return the depth with positive measurements and zero holes, by its inferred convention."""
    return DepthConvention.infer(depth).standardize(depth)[0]


def _has_relative_values(depth: np.ndarray) -> bool:
    if depth.dtype.kind == "u":
        return False
    values = np.ma.compressed(depth)
    negatives = values[(values < 0) & np.isfinite(values)]
    return len(np.unique(negatives)) >= MIN_DISTINCT_NEGATIVES and (values == 0).mean() <= MAX_RELATIVE_ZERO_FRACTION
