"""A second device, "simulated", that computes on the CPU and has the limits of Apple's MPS.

Importing this changes PyTorch for the whole process, so tests do it in a process of their own.
"""

from functools import partial
from pathlib import Path

import torch
import torchgen
import yaml
from torch.utils._pytree import tree_leaves, tree_map
from torch.utils.backend_registration import _setup_privateuseone_for_python_backend

_setup_privateuseone_for_python_backend(rename=(DEVICE := "simulated"))
aten = torch.ops.aten
_MAY_READ_THE_CPU = {aten.copy_, aten.index, aten.index_put, aten.index_put_, aten._index_put_impl_}
_used = set()


class Simulated(torch.Tensor):
    __torch_function__ = torch._C._disabled_torch_function_impl

    def __new__(cls, held):
        if held.dtype == torch.float64:
            raise TypeError("MPS has no float64")
        layout = {"strides": held.stride(), "storage_offset": held.storage_offset()}
        tensor = cls._make_wrapper_subclass(
            cls, held.shape, dtype=held.dtype, device=f"{DEVICE}:0", **layout
        )
        tensor.held = held
        return tensor

    def tolist(self):
        return self.held.tolist()

    def __deepcopy__(self, _):
        return Simulated(self.held.clone())

    def __reduce_ex__(self, protocol):
        return self.held.__reduce_ex__(protocol)

    @classmethod
    def __torch_dispatch__(cls, operator, _, args=(), kwargs=None):
        _used.add(operator.name())
        kwargs = dict(kwargs or {})
        tensors = [leaf for leaf in tree_leaves((args, kwargs)) if isinstance(leaf, torch.Tensor)]
        on_cpu = any(not isinstance(tensor, cls) and tensor.dim() for tensor in tensors)
        if on_cpu and operator.overloadpacket not in _MAY_READ_THE_CPU:
            raise RuntimeError(f"{operator} got tensors on two devices")
        leaves_device = str(kwargs.get("device")) == "cpu"
        if "device" in kwargs:
            kwargs["device"] = "cpu"
        result = operator(*tree_map(_held, args), **tree_map(_held, kwargs))
        owners = {id(_held(tensor)): tensor for tensor in tensors}

        def back(value):
            if leaves_device or not isinstance(value, torch.Tensor):
                return value
            return owners[id(value)] if id(value) in owners else cls(value)

        return tree_map(back, result)


def _held(value):
    return value.held if isinstance(value, Simulated) else value


def _create(operator, *args, **kwargs):
    return Simulated(operator(*args, **kwargs | {"device": "cpu"}))


def _copy(source, target, non_blocking=False):
    _held(target).copy_(_held(source))
    return target


_library = torch.library.Library("aten", "IMPL")
_library.impl("_copy_from", _copy, "PrivateUse1")
_FACTORIES = aten.empty_strided.default, aten.arange.default, aten.arange.start, aten.eye.default
for _operator in (aten.empty.memory_format, *_FACTORIES):
    _library.impl(_operator, partial(_create, _operator), "PrivateUse1")


def without_mps_kernel():
    """Those of PyTorch's operators that have run here, and that MPS lacks."""
    table = Path(torchgen.__file__).parent / "packaged/ATen/native/native_functions.yaml"
    functions = yaml.load(table.read_bytes(), yaml.CSafeLoader)
    entries = {entry["func"].partition("(")[0]: entry for entry in functions}

    def has_kernel(name):
        backends, delegate = (entries[name].get(k, "") for k in ("dispatch", "structured_delegate"))
        if any("MPS" in backend or "Composite" in backend for backend in backends):
            return True
        return has_kernel(delegate) if delegate else not backends

    assert _used
    names = (name.removeprefix("aten::") for name in _used if name.startswith("aten::"))
    return sorted(name for name in names if not has_kernel(name))
