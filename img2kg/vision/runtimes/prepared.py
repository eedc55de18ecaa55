"""Networks in int8 on OpenVINO, converted once and kept in the cache. It imports no torch."""

import hashlib
import os
import pickle
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import openvino
from filelock import FileLock

from img2kg.cache import cache_dir, writing_cache
from img2kg.errors import Img2kgError
from img2kg.processes import python_command, python_environment
from img2kg.vision.device import usable_cores
from img2kg.vision.runtimes.spec import NetworkSpec

# OpenVINO builds its tables of NumPy types on first use, and two threads that get there at once
# deadlock over the GIL. So use them now, on one thread.
openvino.Tensor(np.zeros(1, openvino.Type.f32.to_dtype())).data  # noqa: B018


def compiled(spec: NetworkSpec, streams: int, *, keep: bool = False) -> openvino.CompiledModel:
    """The network, with the cores shared among this many calls at once.

    With `keep`, the compiled form is cached too, which takes as much room again and loads sooner.
    """
    options: dict[str, object] = {
        "INFERENCE_NUM_THREADS": usable_cores(),
        "NUM_STREAMS": streams,
        "INFERENCE_PRECISION_HINT": "f32",  # Arm would choose fp16, and recent Xeons bf16
        "ENABLE_CPU_PINNING": False,
        "CPU_RUNTIME_CACHE_CAPACITY": 500,  # kernels are kept for each shape of photo
    }
    recipe = repr((spec.identity("int8"), openvino.__version__)).encode()
    folder = cache_dir("models") / f"{spec.name}-{hashlib.sha256(recipe).hexdigest()[:16]}"
    model = _prepared(spec, folder)
    if not (keep and os.access(folder, os.W_OK)):
        return openvino.Core().compile_model(model, "CPU", options)
    with FileLock(folder / "compiled.lock"):  # so that no process reads what another is writing
        return openvino.Core().compile_model(model, "CPU", options | {"CACHE_DIR": str(folder)})


def _prepared(spec: NetworkSpec, folder: Path) -> openvino.Model:
    """The converted network. One that is missing or damaged is made, by one process at a time."""
    if model := _read(folder):  # with no lock, as the cache may be read-only
        return model
    with writing_cache("models"), FileLock(folder.with_suffix(".lock")):
        if not _read(folder):
            if spec.pretrained:
                spec.pretrained.file()  # here, where its progress and its errors show
            print(f"Preparing {spec.name} for this machine (once)", file=sys.stderr)
            for leftover in (folder, *folder.parent.glob(f"{folder.name}.part*")):
                shutil.rmtree(leftover, ignore_errors=True)
            _convert(spec, folder)
        return _read(folder)


def _read(folder: Path) -> openvino.Model | None:
    try:
        return openvino.Core().read_model(folder / "model.xml", folder / "model.bin")
    except RuntimeError:
        return None


def _convert(spec: NetworkSpec, folder: Path) -> None:
    """Make the folder, whole or not at all."""
    with tempfile.TemporaryDirectory(prefix=f"{folder.name}.part", dir=folder.parent) as scratch:
        draft = Path(scratch, "model")
        draft.mkdir()
        process = subprocess.run(
            python_command("-m", "img2kg.vision.runtimes.conversion", str(draft / "model.xml")),
            input=pickle.dumps(spec),
            capture_output=True,
            env=python_environment(),
        )
        if process.returncode or not _read(draft):
            cause = process.stderr.decode(errors="replace").strip().rpartition("\n")[2]
            free = shutil.disk_usage(draft).free // 10**6
            raise Img2kgError(
                f"cannot prepare {spec.name} in {folder.parent}, where {free:,} MB are free "
                f"({cause or 'the conversion stopped'}). Make room, set IMG2KG_CACHE to another "
                "folder, or extract with --exact"
            )
        for file in draft.iterdir():
            with file.open("r+b") as written:
                os.fsync(written.fileno())
        draft.rename(folder)
