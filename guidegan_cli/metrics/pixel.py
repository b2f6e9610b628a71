"""Metrics that compare the pixels of two RGB images of one size."""

import numpy as np
from PIL import Image
from skimage.metrics import structural_similarity

MIN_IMAGE_SIDE = 16  # SSIM's window must fit, and LPIPS downsamples four times.
MAX_PSNR = 100  # for identical images

type Pixels = Image.Image | np.ndarray  # (H, W, 3), where white is 255


def compute_psnr(first: Pixels, second: Pixels) -> float:
    mean_square = np.square(np.asarray(first, np.float32) - np.asarray(second)).mean(dtype=np.float64) / 255**2
    return float(-10 * np.log10(max(mean_square, 10 ** (-MAX_PSNR / 10))))


def compute_l1(first: Pixels, second: Pixels) -> float:
    """Return the mean absolute difference, where white is 1."""
    return float(np.abs(np.asarray(first, np.float32) - np.asarray(second)).mean() / 255)


def compute_ssim(first: Pixels, second: Pixels) -> float:
    """Return SSIM as Wang et al. (2004) define it: over the 11×11 Gaussian windows that lie inside the image."""
    pixels = np.asarray(first, np.float32), np.asarray(second, np.float32)
    options = {"gaussian_weights": True, "sigma": 1.5, "use_sample_covariance": False}
    return float(structural_similarity(*pixels, data_range=255, channel_axis=2, **options))
