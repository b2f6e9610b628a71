"""Reading float32 weights from torch's pre-1.6 format, which `torch.load` opens only by unrestricted unpickling."""

import pickle
from collections import OrderedDict
from typing import IO, Any

import numpy as np

# The only globals that the file may name. A tensor is rebuilt as the key of its storage.
ALLOWED_GLOBALS = {
    ("collections", "OrderedDict"): OrderedDict,
    ("torch", "FloatStorage"): None,
    ("torch._utils", "_rebuild_tensor_v2"): lambda storage_key, *_: storage_key,
}


class _RestrictedUnpickler(pickle.Unpickler):
    def find_class(self, module: str, name: str) -> Any:
        if (module, name) not in ALLOWED_GLOBALS:
            raise pickle.UnpicklingError(f"{module}.{name} is not allowed in a weights file")
        return ALLOWED_GLOBALS[module, name]

    def persistent_load(self, storage_id: Any) -> str:
        _, _, storage_key, *_ = storage_id
        return storage_key


def read_legacy_vectors(file: IO[bytes]) -> dict[str, np.ndarray]:
    """Return each tensor's storage as a flat array, by the tensor's name."""
    _magic, _version, _system, storage_keys_by_name, storage_keys = (
        _RestrictedUnpickler(file).load() for _ in range(5)
    )
    storages = {
        key: np.frombuffer(file.read(4 * int.from_bytes(file.read(8), "little")), "<f4") for key in storage_keys
    }
    return {name: storages[key] for name, key in storage_keys_by_name.items()}
