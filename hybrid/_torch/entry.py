"""Gives each call of a public function the front end that suits its tensors."""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

from hybrid._core import device_arrays
from hybrid._torch.front_end import ShapesOnly, Torch
from hybrid._torch.programs import InBytecode


class Entry(Torch):
    def __init__(self) -> None:
        super().__init__(torch.device("cpu"))

    def enter(self, algorithm: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
        name, given = algorithm.__name__, (*args, *kwargs.values())
        # As everywhere in PyTorch, a tensor without axes may be on the host.
        devices = [x.device for x in given if isinstance(x, Tensor) and x.ndim]
        device = devices[0] if devices else self.device
        if any(x != device for x in devices):
            device_arrays.refuse_devices(name, [str(x) for x in devices])
        if device.type not in ("cpu", "cuda", "meta"):
            raise ValueError(f"{name} takes CPU and CUDA tensors, got one on {device}")
        if torch.compiler.is_dynamo_compiling():
            return InBytecode(device).enter(algorithm, *args, **kwargs)
        xp = (ShapesOnly if device.type == "meta" else Torch).on(device)
        return algorithm(xp, *args, **kwargs)
