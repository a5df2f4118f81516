"""A stand-in for a GPU: its tensors report the device "meta", and compute on the CPU."""

from contextlib import contextmanager

import torch
from torch.overrides import TorchFunctionMode
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves, tree_map_only

DEVICE = torch.device("meta")
aten = torch.ops.aten

_COPIES = (aten._to_copy.default, aten.copy_.default)
_READS = (aten._local_scalar_dense.default, aten.equal.default)
# The host waits for these, to learn the size of their result.
_WAITS = (aten.nonzero, aten.bincount, aten._unique2, aten.unique_consecutive, aten.masked_select)


class DeviceFaultError(AssertionError):
    pass


class OnDevice(torch.Tensor):
    is_cuda = True  # so that code takes its branch for a GPU

    @staticmethod
    def __new__(cls, values):
        tensor = torch.Tensor._make_wrapper_subclass(
            cls,
            values.shape,
            strides=values.stride(),
            storage_offset=values.storage_offset(),
            dtype=values.dtype,
            device=DEVICE,
        )
        tensor.values_on_cpu = values
        return tensor

    __torch_function__ = torch._C._disabled_torch_function_impl

    @classmethod
    def __torch_dispatch__(cls, operation, _types, args=(), kwargs=None):
        raise DeviceFaultError(f"{operation} ran outside fake_device().")

    def __repr__(self):
        return f"OnDevice({tuple(self.shape)})"

    def tolist(self):
        return self.cpu().tolist()


class _Operations(TorchDispatchMode):
    """Always refuses a mix of devices, as a GPU does."""

    allows_host = True
    allows_waits = True
    n_operations = 0

    @contextmanager
    def without_host(self, allows_waits=False):
        """Refuse any copy to or from the host and, by default, any wait for a result's size."""
        self.allows_host = False
        self.allows_waits = allows_waits
        try:
            yield
        finally:
            self.allows_host = self.allows_waits = True

    def __torch_dispatch__(self, operation, _types, args=(), kwargs=None):
        kwargs = dict(kwargs or {})
        tensors = [each for each in tree_leaves((args, kwargs)) if isinstance(each, torch.Tensor)]
        on_device = [each for each in tensors if isinstance(each, OnDevice)]
        on_host = [each for each in tensors if not isinstance(each, OnDevice) and each.dim()]
        target = kwargs.get("device")
        ends_on_device = bool(on_device) if target is None else target == DEVICE
        if not (on_device or ends_on_device):
            return operation(*args, **kwargs)
        self.n_operations += 1
        if on_device and on_host and operation not in _COPIES:
            raise DeviceFaultError(f"{operation} mixes devices.")
        if not self.allows_host and (on_host or not ends_on_device or operation in _READS):
            raise DeviceFaultError(f"{operation} visits the host.")
        if not self.allows_waits and _waits(operation, args, kwargs):
            raise DeviceFaultError(f"{operation} makes the host wait.")

        if target is not None:
            kwargs["device"] = torch.device("cpu")
        args, kwargs = tree_map_only(OnDevice, lambda each: each.values_on_cpu, (args, kwargs))
        result = operation(*args, **kwargs)
        if not ends_on_device:
            return result
        inputs = {id(getattr(each, "values_on_cpu", each)): each for each in tensors}

        def wrapped(tensor):
            was_changed_in_place = operation._schema.is_mutable and id(tensor) in inputs
            return inputs[id(tensor)] if was_changed_in_place else OnDevice(tensor)

        return tree_map_only(torch.Tensor, wrapped, result)


def _waits(operation, args, kwargs):
    if operation is aten.repeat_interleave.Tensor:
        return kwargs.get("output_size") is None
    if operation is aten.index.Tensor:
        return any(index is not None and index.dtype == torch.bool for index in args[1])
    return operation.overloadpacket in _WAITS


class _Constructors(TorchFunctionMode):
    """PyTorch drops the values that these are given for "meta", before any operation runs."""

    def __torch_function__(self, function, _types, args=(), kwargs=None):
        kwargs = kwargs or {}
        if function is torch.Tensor.new_tensor and isinstance(args[0], OnDevice):
            return torch.tensor(args[1]).to(args[0])
        if function in (torch.tensor, torch.as_tensor) and kwargs.get("device") == DEVICE:
            return function(*args, **kwargs | {"device": None}).to(DEVICE)
        return function(*args, **kwargs)


@contextmanager
def fake_device():
    with _Constructors(), _Operations() as operations:
        yield operations
