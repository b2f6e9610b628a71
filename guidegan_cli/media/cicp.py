"""Conversion to sRGB from the color spaces that HEIF, AVIF and video declare by ITU-T H.273 code points."""

from functools import cache
from typing import NamedTuple

import numpy as np

BT709, BT2020, DISPLAY_P3 = 1, 9, 12  # color primaries
PQ, HLG = 16, 18  # transfer characteristics
D65 = (0.3127, 0.3290)
CHROMATICITIES = {
    BT709: ((0.640, 0.330), (0.300, 0.600), (0.150, 0.060)),
    BT2020: ((0.708, 0.292), (0.170, 0.797), (0.131, 0.046)),
    DISPLAY_P3: ((0.680, 0.320), (0.265, 0.690), (0.150, 0.060)),
}
REFERENCE_WHITE_NITS = 203  # ITU-R BT.2408
HLG_PEAK_NITS, HLG_SYSTEM_GAMMA = 1000, 1.2
TONE_MAPPING_KNEE = 0.5  # of reference white: darker pixels are unchanged
PIXELS_PER_CHUNK = 1 << 16  # keeps the float32 intermediates in the processor's cache


class ColorEncoding(NamedTuple):
    primaries: int
    transfer: int

    @property
    def is_hdr(self) -> bool:
        return self.transfer in (PQ, HLG)

    @property
    def is_srgb(self) -> bool:
        """Whether viewers display it as sRGB, as they do BT.601, BT.709 and unspecified encodings."""
        return not self.is_hdr and self.primaries not in (BT2020, DISPLAY_P3)

    def convert_to_srgb(self, pixels: np.ndarray) -> np.ndarray:
        """Convert (H, W, 3) uint8 or uint16 pixels to uint8 sRGB, tone-mapping HDR."""
        to_xyz = _compute_rgb_to_xyz(self.primaries if self.primaries in CHROMATICITIES else BT709)
        to_srgb = np.linalg.solve(_compute_rgb_to_xyz(BT709), to_xyz).T.astype(np.float32)
        decoding_table = _build_decoding_table(self.transfer, np.iinfo(pixels.dtype).max)
        flat = pixels.reshape(-1, 3)
        output = np.empty(flat.shape, np.uint8)
        for start in range(0, len(flat), PIXELS_PER_CHUNK):
            linear = decoding_table.take(flat[start : start + PIXELS_PER_CHUNK])
            if self.transfer == HLG:  # BT.2100's opto-optical transfer function
                linear *= (linear @ to_xyz[1].astype(np.float32))[:, None] ** (HLG_SYSTEM_GAMMA - 1)
                linear *= HLG_PEAK_NITS / REFERENCE_WHITE_NITS
            linear = linear @ to_srgb
            linear = _compress_highlights(linear) if self.is_hdr else linear
            indices = (65535 * linear.clip(0, 1) + 0.5).astype(np.uint16)
            output[start : start + PIXELS_PER_CHUNK] = _build_srgb_encoding_table().take(indices)
        return output.reshape(pixels.shape)


def _compute_rgb_to_xyz(primaries: int) -> np.ndarray:
    *columns, white = (np.array([x, y, 1 - x - y]) / y for x, y in (*CHROMATICITIES[primaries], D65))
    matrix = np.column_stack(columns)
    return matrix * np.linalg.solve(matrix, white)


@cache
def _build_decoding_table(transfer: int, max_value: int) -> np.ndarray:
    """Return each code value's linear light: relative to reference white, or for HLG to the scene's peak."""
    signal = np.linspace(0, 1, max_value + 1)
    if transfer == PQ:
        root = signal ** (32 / 2523)
        ratio = np.maximum(root - 107 / 128, 0) / (2413 / 128 - 2392 / 128 * root)
        linear = ratio ** (8192 / 1305) * 10_000 / REFERENCE_WHITE_NITS
    elif transfer == HLG:
        linear = np.where(signal <= 0.5, signal**2 / 3, (np.exp((signal - 0.55991073) / 0.17883277) + 0.28466892) / 12)
    else:
        linear = np.where(signal <= 0.04045, signal / 12.92, ((signal + 0.055) / 1.055) ** 2.4)
    return linear.astype(np.float32)


@cache
def _build_srgb_encoding_table() -> np.ndarray:
    linear = np.linspace(0, 1, 65536)
    signal = np.where(linear <= 0.0031308, 12.92 * linear, 1.055 * linear ** (1 / 2.4) - 0.055)
    return np.rint(255 * signal).astype(np.uint8)


def _compress_highlights(linear: np.ndarray) -> np.ndarray:
    """Apply Reinhard's curve above the knee. All three channels take one gain, which preserves the hue."""
    red, green, blue = linear.T
    peak = np.maximum(np.maximum(red, green), np.maximum(blue, TONE_MAPPING_KNEE))
    excess = (peak - TONE_MAPPING_KNEE) / (1 - TONE_MAPPING_KNEE)
    return linear * ((TONE_MAPPING_KNEE + (1 - TONE_MAPPING_KNEE) * excess / (1 + excess)) / peak)[:, None]
