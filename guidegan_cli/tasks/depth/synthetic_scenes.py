"""Synthetic scenes with exact depth: textured solids, bars and foliage before tilted planes.

Real frames have few of the sharp edges and thin objects that a network most needs to learn. These have many.
"""

from collections.abc import Callable

import numpy as np
from numpy.random import Generator
from PIL import Image, ImageDraw, ImageFilter
from scipy.ndimage import gaussian_filter, maximum_filter

from guidegan_cli.data.procedural import sample_log_uniform, sample_smooth_noise

SCENE_SIZE = 256
SUPERSAMPLING = 3
CONSUMER_CAMERA_PROBABILITY = 0.35  # of simulating a consumer camera: a blurred photo, and dilated foreground depth
PhotoSampler = Callable[[Generator], np.ndarray]  # returns a random photo, (H, W, 3) uint8


def render_scene(rng: Generator, sample_photo: PhotoSampler) -> tuple[np.ndarray, np.ndarray]:
    """Return a guide, (SCENE_SIZE, SCENE_SIZE, 3) uint8, and its positive disparity."""
    scene = _Scene(rng, sample_photo)
    for _ in range(rng.integers(3)):
        scene.add_wall()
    disparity_range = sample_log_uniform(rng, 0.3, 2)
    for disparity_offset in np.sort(rng.random(int(sample_log_uniform(rng, 5, 22)))):
        scene.add_object(disparity_range * disparity_offset)
    return scene.render_photo(), scene.render_disparity()


class _Material:
    """A base color, optionally textured with a crop of a photo or with stripes."""

    def __init__(
        self, rng: Generator, sample_photo: PhotoSampler, scene_color: np.ndarray, color_similarity: float
    ) -> None:
        self.rng = rng
        color = rng.uniform(0.1, 0.9) + rng.normal(0, 0.16, 3)
        self.color = (color + color_similarity * (scene_color - color)).clip(0.02, 1).astype(np.float32)
        self.photo = sample_photo(rng) if rng.random() < 0.7 else None
        self.strength = sample_log_uniform(rng, 0.08, 1)
        self.period = sample_log_uniform(rng, 3, 40) if rng.random() < 0.1 else 0

    def render(self, height: int, width: int) -> np.ndarray:
        rng, surface_color = self.rng, np.broadcast_to(self.color, (height, width, 3))
        if self.photo is not None:
            stride = rng.integers(1, 4)
            rows, columns = (
                _reflect_indices(rng.integers(limit) + stride * np.arange(count), limit)
                for count, limit in zip((height, width), self.photo.shape[:2], strict=True)
            )
            crop = self.photo.take(rows, 0).take(columns, 1) * np.float32(self.strength / 255)
            surface_color = crop + (self.color - crop[::4, ::4].mean((0, 1)))
        if self.period:
            wave = np.sin(_make_ramp(height, width, *rng.normal(0, 5 / self.period, 2)))
            surface_color = surface_color + (3 * wave).clip(-1, 1)[..., None] * rng.normal(0, 0.12, 3).astype(
                np.float32
            )
        return surface_color


class _Scene:
    def __init__(self, rng: Generator, sample_photo: PhotoSampler) -> None:
        self.rng, self.sample_photo = rng, sample_photo
        self.mean_color, self.color_similarity = (
            rng.uniform(0.2, 0.7) + rng.normal(0, 0.1, 3),
            0.85 * rng.random() ** 1.5,
        )
        self.light = rng.normal(0, 1, 2).astype(np.float32)
        self.shadow = rng.uniform(0, 0.5)
        self.coverage = rng.uniform(0.2, 0.6)  # of a pixel, from which it takes the nearer depth
        self.is_consumer = rng.random() < CONSUMER_CAMERA_PROBABILITY
        self.color = self._sample_material().render(SCENE_SIZE, SCENE_SIZE).copy()
        self.disparity = _make_ramp(SCENE_SIZE, SCENE_SIZE, *rng.normal(0, 0.15 / SCENE_SIZE, 2))

    def _sample_material(self) -> _Material:
        return _Material(self.rng, self.sample_photo, self.mean_color, self.color_similarity)

    def add_wall(self) -> None:
        plane = _make_ramp(SCENE_SIZE, SCENE_SIZE, *self.rng.normal(0, 0.6 / SCENE_SIZE, 2)) + np.float32(
            self.rng.normal(-0.1, 0.1)
        )
        np.copyto(
            self.color,
            self._sample_material().render(SCENE_SIZE, SCENE_SIZE),
            where=(plane > self.disparity)[..., None],
        )
        np.maximum(self.disparity, plane, out=self.disparity)

    def add_object(self, disparity_offset: float) -> None:
        rng, material = self.rng, self._sample_material()
        center, kind = rng.uniform(0, SCENE_SIZE, 2), rng.random()
        if kind < 0.15:  # leaves or twigs: of one color, at different depths
            size, sample_outline = sample_log_uniform(rng, 9, 42), _sample_leaf if rng.random() < 0.7 else _sample_bar
            for offset in np.sort(rng.uniform(0, 0.25, rng.integers(3, 10))):
                self._add_solid(
                    sample_outline, center + rng.normal(0, size, 2), size, material, disparity_offset + offset
                )
        elif kind < 0.3:
            self._add_solid(_sample_bar, center, sample_log_uniform(rng, 20, 120), material, disparity_offset)
        else:
            sample_outline = (_sample_blob, _sample_blob, _sample_box, _sample_box, _sample_polygon)[rng.integers(5)]
            self._add_solid(
                sample_outline,
                center,
                sample_log_uniform(rng, 18, 150),
                material,
                disparity_offset,
                is_decal=kind > 0.88,
            )

    def _add_solid(
        self,
        sample_outline: Callable[[Generator, float], np.ndarray],
        center: np.ndarray,
        size: float,
        material: _Material,
        disparity_offset: float,
        is_decal: bool = False,
    ) -> None:
        rng = self.rng
        angle = rng.uniform(0, 2 * np.pi) if rng.random() < 0.6 else rng.integers(4) * np.pi / 2 + rng.normal(0, 0.05)
        points = sample_outline(rng, size) * np.exp(1j * angle) + complex(*center)
        corners = np.stack([points.real, points.imag], 1)
        left, top = (corners.min(0) - 6).clip(0, SCENE_SIZE).astype(int)
        right, bottom = (corners.max(0) + 6).clip(0, SCENE_SIZE).astype(int)
        height, width = bottom - top, right - left
        if min(height, width) < 4:
            return
        mask = self._rasterize(corners - (left, top), height, width)
        alpha = np.asarray(mask, np.float32) / 255
        color, disparity = self.color[top:bottom, left:right], self.disparity[top:bottom, left:right]
        surface_color = material.render(height, width)
        if not is_decal:
            soft = np.asarray(mask.filter(ImageFilter.GaussianBlur(size * rng.uniform(0.05, 0.25))), np.float32) / 255
            relief = _make_ramp(height, width, *rng.normal(0, sample_log_uniform(rng, 0.1, 1.2) / SCENE_SIZE, 2))
            if rng.random() < 0.25:  # two faces that meet in a crease
                relief = np.minimum(relief, _make_ramp(height, width, *rng.normal(0, 1 / SCENE_SIZE, 2)))
            relief += soft * np.float32(max(0, rng.normal(0.3, 0.6)) * size / SCENE_SIZE)
            y_slope, x_slope = np.gradient(relief)
            shading = 1 + 0.4 * np.tanh(
                np.float32(SCENE_SIZE / 2) * (self.light[0] * y_slope + self.light[1] * x_slope)
            )
            surface_color = surface_color * (shading * np.float32(rng.uniform(0.8, 1.2)))[..., None]
            surface = relief + np.float32(max(disparity_offset, disparity.mean() + rng.normal(0.03, 0.08)))
            alpha *= surface > disparity
            np.copyto(disparity, surface, where=alpha > self.coverage)
            color *= 1 - np.float32(self.shadow) * self._render_shadow(mask)[..., None]
        color += alpha[..., None] * (surface_color - color)

    def _rasterize(self, corners: np.ndarray, height: int, width: int) -> Image.Image:
        mask = Image.new("L", (width * SUPERSAMPLING, height * SUPERSAMPLING))
        draw, corners = ImageDraw.Draw(mask), corners * SUPERSAMPLING
        draw.polygon(corners.ravel().tolist(), 255)
        if self.rng.random() < 0.15:  # a ring, a handle or a frame
            centroid = corners.mean(0)
            draw.polygon((centroid + self.rng.uniform(0.3, 0.9) * (corners - centroid)).ravel().tolist(), 0)
        return mask.reduce(SUPERSAMPLING)

    def _render_shadow(self, mask: Image.Image) -> np.ndarray:
        shift = (self.light.clip(-1, 1) * self.rng.uniform(0, 4)).round()
        shadow = mask.rotate(0, translate=(shift[1], shift[0])).filter(ImageFilter.BoxBlur(self.rng.uniform(0.5, 3)))  # type: ignore[arg-type]
        return np.asarray(shadow, np.float32) / 255

    def render_photo(self) -> np.ndarray:
        rng = self.rng
        exposure, blur = ((0.15, 1.1), (0.8, 1.6)) if self.is_consumer else ((0.35, 1.4), (0.25, 0.9))
        light = sample_log_uniform(rng, *exposure) * np.exp(0.15 * sample_smooth_noise(rng, SCENE_SIZE, SCENE_SIZE, 80))
        image = Image.fromarray((self.color * (255 * light[..., None])).clip(0, 255).astype(np.uint8))
        image = image.filter(ImageFilter.GaussianBlur(sample_log_uniform(rng, *blur)))
        noise = rng.standard_normal((SCENE_SIZE, SCENE_SIZE, 3), np.float32) * np.float32(
            sample_log_uniform(rng, 0.3, 3)
        )
        return (np.asarray(image) + noise).clip(0, 255).astype(np.uint8)

    def render_disparity(self) -> np.ndarray:
        """Return the disparity, with edges slightly misaligned with the guide's, as in real ground truth."""
        rng = self.rng
        smooth_offset, rough_offset = (
            sample_log_uniform(rng, 0.4 if self.is_consumer else 0.06, 1.2),
            sample_log_uniform(rng, 0.06, 0.45),
        )
        rows, columns = (
            (
                index
                + smooth_offset * sample_smooth_noise(rng, SCENE_SIZE, SCENE_SIZE, 40)
                + rough_offset * sample_smooth_noise(rng, SCENE_SIZE, SCENE_SIZE, 4)
            )
            .round()
            .clip(0, SCENE_SIZE - 1)
            .astype(np.int32)
            for index in np.indices((SCENE_SIZE, SCENE_SIZE), np.float32, sparse=True)
        )
        disparity = self.disparity.take(rows * SCENE_SIZE + columns)
        if self.is_consumer:
            disc = np.hypot(*np.mgrid[-2:3, -2:3]) <= rng.uniform(0.8, 2.4)
            disparity = gaussian_filter(maximum_filter(disparity, footprint=disc), rng.uniform(0.2, 0.9))
        disparity += np.float32(sample_log_uniform(rng, 0.001, 0.01)) * sample_smooth_noise(
            rng, SCENE_SIZE, SCENE_SIZE, sample_log_uniform(rng, 10, 60)
        )
        disparity += np.float32(sample_log_uniform(rng, 0.1, 3)) - disparity.min()
        if rng.random() < 0.5:  # as if stored in eight bits
            levels = np.float32(rng.uniform(150, 400) / disparity.max())
            disparity = np.ceil(disparity * levels) / levels
        return disparity


def _make_ramp(height: int, width: int, y_slope: float, x_slope: float) -> np.ndarray:
    rows, columns = (np.arange(count, dtype=np.float32) - np.float32(count / 2) for count in (height, width))
    return np.float32(y_slope) * rows[:, None] + np.float32(x_slope) * columns


def _reflect_indices(indices: np.ndarray, limit: int) -> np.ndarray:
    folded = indices % (2 * limit)
    return np.minimum(folded, 2 * limit - 1 - folded)


# Outlines are complex numbers around zero.


def _sample_blob(rng: Generator, size: float) -> np.ndarray:
    angles, orders = np.linspace(0, 2 * np.pi, 96), np.arange(2, 14)[:, None]
    waves = rng.normal(0, 1, orders.shape) / orders**1.3 * np.cos(orders * angles + rng.uniform(0, 7, orders.shape))
    radii = 0.7 * size * np.exp(sample_log_uniform(rng, 0.03, 0.7) * waves.sum(0))
    return radii * (np.cos(angles) + 1j * rng.uniform(0.4, 1) * np.sin(angles))


def _sample_box(rng: Generator, size: float) -> np.ndarray:
    corners = np.array([-1, 1, 1, -1]) + 1j * sample_log_uniform(rng, 0.15, 1) * np.array([-1, -1, 1, 1])
    return 0.7 * size * (corners + rng.normal(0, 0.05, 4) + 1j * rng.normal(0, 0.05, 4))


def _sample_polygon(rng: Generator, size: float) -> np.ndarray:
    count = rng.integers(3, 10)
    return size * rng.uniform(0.4, 1, count) * np.exp(1j * np.sort(rng.uniform(0, 2 * np.pi, count)))


def _make_strip(size: float, half_widths: np.ndarray, bend: float) -> np.ndarray:
    along = np.linspace(-1, 1, len(half_widths))
    spine = size * (along + 1j * bend * along**2)
    return np.concatenate([spine + 1j * half_widths, (spine - 1j * half_widths)[::-1]])


def _sample_bar(rng: Generator, size: float) -> np.ndarray:
    half_widths = sample_log_uniform(rng, 0.9, 8) * np.linspace(1, rng.uniform(0.5, 1), 16)
    return _make_strip(size, half_widths, rng.normal(0, 0.3) * rng.integers(2))


def _sample_leaf(rng: Generator, size: float) -> np.ndarray:
    return _make_strip(size, size * rng.uniform(0.2, 0.6) * np.sin(np.linspace(0, np.pi, 16)), rng.normal(0, 0.2))
