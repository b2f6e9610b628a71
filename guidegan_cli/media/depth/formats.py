"""The file formats that hold depth. Each reader returns the stored numbers, some of which Pillow would rescale."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from io import SEEK_END
from math import prod
from pathlib import Path
from typing import BinaryIO

import imagecodecs
import netpbmfile
import numpy as np
import tifffile
from PIL import ExifTags, Image

from guidegan_cli.errors import GuideganError
from guidegan_cli.media.depth.exr import read_exr, write_exr
from guidegan_cli.media.image_writing import encode_png
from guidegan_cli.media.limits import MAX_PIXELS, SIZE_LIMIT_MESSAGE, check_image_size
from guidegan_cli.media.orientation import Orientation
from guidegan_cli.media.tiff import TIFF_SIGNATURES, read_tiff_values

BINARY_NETPBM_HEADER = re.compile(rb"(?:P[56](?:(?:\s|#[^\r\n]*+)++\d++){3}|P[fF](?:\s++[^\s#]++){3}[ \t]*+)\s")
UNSIGNED_DTYPES = ("uint8", "uint16")
NPZ_KEY = "depth"


@dataclass(frozen=True)
class DepthFormat:
    suffixes: tuple[str, ...]
    signatures: tuple[bytes, ...]
    dtypes: tuple[str, ...]  # narrowest first; empty if the format stores every type
    read: Callable[[BinaryIO], np.ndarray]
    write: Callable[[Path, np.ndarray], object]


def _read_png(file: BinaryIO) -> np.ndarray:
    header = Image.open(file, formats=["PNG"])
    check_image_size(*header.size)
    orientation = Orientation.from_exif(header.getexif().get(ExifTags.Base.Orientation, 1))
    file.seek(0)
    return orientation.apply(imagecodecs.png_decode(file.read()))


def _write_png(path: Path, values: np.ndarray) -> None:
    path.write_bytes(encode_png(values))


def _read_jpeg2000(file: BinaryIO) -> np.ndarray:
    check_image_size(*Image.open(file, formats=["JPEG2000"]).size)
    file.seek(0)
    return imagecodecs.jpeg2k_decode(file.read())


def _write_jpeg2000(path: Path, values: np.ndarray) -> None:
    path.write_bytes(imagecodecs.jpeg2k_encode(values, codecformat="jp2", reversible=True))


def _read_netpbm(file: BinaryIO) -> np.ndarray:
    with netpbmfile.NetpbmFile(file) as netpbm:
        if not netpbm.width * netpbm.height:
            raise ValueError("its header declares no pixels")
        check_image_size(netpbm.width, netpbm.height)
        # The library takes a PFM's first bytes for header if they look like white space, and a CRLF's LF for data.
        file.seek(0)
        start = file.read(netpbm.dataoffset + 1)
        if header := BINARY_NETPBM_HEADER.match(start):
            has_extra_byte = file.seek(0, SEEK_END) > header.end() + prod(netpbm.shape) * netpbm.dtype.itemsize
            netpbm.dataoffset = header.end() + (has_extra_byte and start.startswith(b"\r\n", header.end() - 1))
        is_bottom_up = netpbm.magicnumber in ("Pf", "PF")
        return netpbm.asarray()[::-1] if is_bottom_up else netpbm.asarray()


def _write_pgm(path: Path, values: np.ndarray) -> None:
    netpbmfile.imwrite(path, values, maxval=np.iinfo(values.dtype).max)


def _write_pfm(path: Path, values: np.ndarray) -> None:
    Image.fromarray(values).save(path, "PPM")


def _write_tiff(path: Path, values: np.ndarray) -> None:
    tifffile.imwrite(path, values, photometric="minisblack")


def _write_npy(path: Path, values: np.ndarray) -> None:
    with path.open("wb") as file:  # Given a name, NumPy would append .npy to .NPY.
        np.save(file, values)


def _read_npz(file: BinaryIO) -> np.ndarray:
    with np.load(file) as arrays:
        names = [name for name in arrays.files if name.lower() == NPZ_KEY] or arrays.files
        if len(names) != 1:
            raise GuideganError(f"holds {len(names)} arrays. Expected one, or one named '{NPZ_KEY}'.")
        if arrays.zip.infolist()[arrays.files.index(names[0])].file_size > MAX_PIXELS * np.float64().itemsize:
            raise GuideganError(SIZE_LIMIT_MESSAGE)
        return arrays[names[0]]


def _write_npz(path: Path, values: np.ndarray) -> None:
    with path.open("wb") as file:
        np.savez(file, allow_pickle=False, **{NPZ_KEY: values})


DEPTH_FORMATS = (
    DepthFormat((".png",), (b"\x89PNG",), UNSIGNED_DTYPES, _read_png, _write_png),
    DepthFormat((".pgm",), (b"P2", b"P3", b"P5", b"P6"), UNSIGNED_DTYPES, _read_netpbm, _write_pgm),
    DepthFormat((".tif", ".tiff"), TIFF_SIGNATURES, (), read_tiff_values, _write_tiff),
    DepthFormat((".jp2",), (b"\0\0\0\x0cjP", b"\xff\x4f\xff\x51"), UNSIGNED_DTYPES, _read_jpeg2000, _write_jpeg2000),
    DepthFormat((".pfm",), (b"Pf", b"PF"), ("float32",), _read_netpbm, _write_pfm),
    DepthFormat((".exr",), (b"v/1\x01",), ("float16", "float32"), read_exr, write_exr),
    DepthFormat((".npy",), (b"\x93NUMPY",), (), np.load, _write_npy),
    DepthFormat((".npz",), (b"PK\x03\x04",), (), _read_npz, _write_npz),
)
