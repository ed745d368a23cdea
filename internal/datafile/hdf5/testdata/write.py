"""Writes the test files with h5py, and what h5py reads back from them. Run it in this folder."""

# mypy: disable-error-code="import-not-found"

from __future__ import annotations

import gzip
import io
import json
from pathlib import Path
from typing import Any

import h5py
import numpy as np


def fill(file: Any) -> None:
    cube = np.arange(105).reshape(3, 5, 7) / 4 - 9
    for dtype in ["<f8", ">f8", "<f4", "<f2", "i1", ">i2", "<i4", "<i8", "?"]:
        file[f"types/{np.dtype(dtype).str}"] = cube[0].astype(dtype)
    file["types/u1"] = np.array([0, 255], "u1")
    file["types/c16"] = cube[0] + 1j * cube[1]
    file["types/c8"] = (cube[0] - 1j * cube[2]).astype("c8")
    file["scalar"] = 2.5
    file["empty"] = np.zeros((0, 3))
    file["scalar"].attrs["step"] = [0.5, 0.25]
    file.attrs["index"] = 1.5 - 2j
    file.create_dataset("unwritten", (2, 2), "f8", fillvalue=7)
    file.create_dataset("chunks/plain", data=cube, chunks=(2, 2, 3))
    file.create_dataset("chunks/small", data=cube, chunks=(1, 1, 1))
    file.create_dataset(
        "chunks/packed",
        data=cube * (1 + 2j),
        chunks=(2, 4, 4),
        compression="gzip",
        shuffle=True,
        fletcher32=True,
    )
    sparse = file.create_dataset("chunks/sparse", (9,), "i4", chunks=(2,), fillvalue=-1)
    sparse[4] = 5
    for i in range(70):
        file[f"many/number-{i}"] = i
    file["unreadable/text"] = "words"
    file["unreadable/records"] = np.zeros(2, [("x", "f8"), ("y", "f8")])
    file["unreadable/soft"] = h5py.SoftLink("/scalar")
    file["unreadable/external"] = h5py.ExternalLink("other.h5", "/x")
    file["unreadable/zcircle"] = file["unreadable"]
    file.create_dataset("unreadable/lzf", data=np.zeros(99), compression="lzf")
    file.create_dataset("unreadable/huge", (1 << 20, 1 << 20), "f8", chunks=(9, 9))


def read_back(file: Any) -> dict[str, Any]:
    found = {"@index": file.attrs["index"], "scalar@step": file["scalar"].attrs["step"]}

    def visit(name: str, item: Any) -> None:
        if isinstance(item, h5py.Dataset) and not name.startswith("unreadable"):
            found[name] = item[()]

    file.visititems(visit)
    return {
        name: {
            "Shape": np.shape(x),
            "Values": np.real(x).astype(float).ravel().tolist(),
            "Imaginary": np.imag(x).ravel().tolist() if np.iscomplexobj(x) else None,
        }
        for name, x in found.items()
    }


VARIANTS: dict[str, dict[str, Any]] = {
    "default": {},
    "v108": {"libver": ("v108", "v108"), "userblock_size": 512},
    "latest": {"libver": "latest", "track_order": True},
}
for variant, options in VARIANTS.items():
    buffer = io.BytesIO()
    with h5py.File(buffer, "w", **options) as written:
        fill(written)
        expected = json.dumps(read_back(written)).encode()
    Path(f"{variant}.h5.gz").write_bytes(gzip.compress(buffer.getvalue(), mtime=0))
Path("expected.json.gz").write_bytes(gzip.compress(expected, mtime=0))
