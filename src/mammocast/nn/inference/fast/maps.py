"""A stand-in for pictures' feature maps, which holds each distinct pixel once."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, ClassVar

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from mammocast.nn.inference.fast import channel_loops
from mammocast.nn.inference.fast.activations import LINEAR, RELU, SILU
from mammocast.nn.inference.fast.convolution import (
    Convolution,
    Depthwise,
    Grey,
    Rescaling,
    Table,
    new_vectors,
)
from mammocast.nn.inference.fast.loops import Mask
from mammocast.nn.inference.fast.sameness import Sameness

_SAMPLE_STEP = 16


@dataclass
class CompactMaps:
    """Modules with frozen weights take it for a tensor of shape (picture, channel, row, column).

    A convolution waits until its result is needed, so that a sum and an activation cost no further pass.
    An operation that is not written here raises TypeError.
    """

    sameness: Sameness
    channels: int
    content: Table | Grey | Convolution | Depthwise | Rescaling
    device: ClassVar = torch.device("cpu")

    @classmethod
    def of(cls, maps: Tensor) -> CompactMaps:
        """Store maps compactly. A grey picture's commonest value is its background; others have none."""
        pixels = maps.permute(0, 2, 3, 1).numpy()
        if (channels := pixels.shape[-1]) > 1:
            return cls(Sameness.outside(np.ones(pixels.shape[:-1], bool)), channels, Table.of(pixels))
        grey = pixels[..., 0]
        values, counts = np.unique(grey[:, ::_SAMPLE_STEP, ::_SAMPLE_STEP], return_counts=True)
        return cls(Sameness.outside(grey != values[counts.argmax()]), 1, Grey(grey))

    def dim(self) -> int:
        return len(self.shape)

    @property
    def shape(self) -> torch.Size:
        pictures, rows, columns = self.sameness.varied.shape
        return torch.Size((pictures, self.channels, rows, columns))

    def table(self) -> Table:
        if not isinstance(self.content, Table):
            self.content = self.content.run(self.sameness)
        return self.content

    def dense(self) -> Tensor:
        """Pixels that must be equal are so to the last bit, as they are in plain torch."""
        (vectors, index), (places, kinds) = self.table(), self.sameness.distinct
        numbers = index if index is kinds else index[*places.T][kinds - 1]
        pixels = vectors.take(numbers, axis=0)[..., : self.channels]
        return torch.from_numpy(np.ascontiguousarray(pixels)).permute(0, 3, 1, 2)

    def only_near(self, wanted: Mask, reach: int) -> CompactMaps:
        """Zeros, and so background, wherever no wanted pixel is within reach."""
        kept = Sameness.outside(wanted[None]).through(2 * reach + 1, 1, reach, reach).varied
        vectors, index = self.table()
        return CompactMaps(
            Sameness.outside(kept), self.channels, Table(vectors, np.ascontiguousarray(index * kept))
        )

    def relu_(self, inplace: bool = True) -> CompactMaps:
        """Apply ReLU. Like `add_`, it leaves this object as it is, so the caller must use the result."""
        return self._activated(RELU)

    def _silu(self, inplace: bool) -> CompactMaps:
        return self._activated(SILU)

    def _activated(self, activation: int) -> CompactMaps:
        content = self.content
        if isinstance(content, Table | Grey) or content.activation != LINEAR:
            ones = np.ones(self.channels, np.float32)
            content = Rescaling(self.table(), ones, 0 * ones)
        return replace(self, content=content._replace(activation=activation))

    def sum(self, axes: tuple[int, int], keepdim: bool) -> Tensor:
        if (axes, keepdim) != ((2, 3), True):
            raise TypeError("only the sum over each picture is supported")
        vectors, index = self.table()
        by_row = np.zeros((*index.shape[:2], vectors.shape[1]), np.float32)
        channel_loops.sum_rows(vectors, index, by_row)
        return torch.from_numpy(by_row).sum(dim=1)[:, : self.channels, None, None]

    def mean(self, axes: tuple[int, int], keepdim: bool) -> Tensor:
        return self.sum(axes, keepdim) / self.shape[2:].numel()

    def __mul__(self, gate: Tensor) -> CompactMaps:
        if gate.shape != (1, self.channels, 1, 1):  # pictures share their background's vectors
            raise TypeError("only one factor for each channel is supported")
        factors = gate.numpy().ravel()
        return replace(self, content=Rescaling(self.table(), factors, np.zeros_like(factors)))

    def movedim(self, source: int, destination: int) -> Tensor:
        return self.dense().movedim(source, destination)

    def add_(self, other: CompactMaps) -> CompactMaps:
        content = self.content
        if (
            not isinstance(content, Convolution)
            or content.added
            or content.activation != LINEAR
            or self.shape != other.shape
        ):
            raise TypeError("only a convolution's result can be added to, and only maps of its shape")
        return CompactMaps(
            self.sameness.with_other(other.sameness), self.channels, content._replace(added=other.table())
        )

    __add__ = add_

    def _convolved(self, weight: Tensor, bias: Tensor | None, *geometry: Any) -> CompactMaps:
        (stride, _), (padding, _), _, groups = geometry
        side, is_depthwise = weight.shape[2], 1 < groups == self.channels == len(weight)
        groups, inputs = (self.channels, 1) if is_depthwise else (1, self.channels)
        expected = ((stride, stride), (padding, padding), (1, 1), groups), (inputs, side, side)
        if (geometry, weight.shape[1:]) != expected or weight.requires_grad:
            raise TypeError("only square, frozen, undilated convolutions, whole or depthwise, are supported")
        offsets = np.zeros(len(weight), np.float32) if bias is None else bias.numpy()
        sameness, layer = (
            self.sameness.through(side, stride, padding, padding),
            (weight, offsets, stride, padding),
        )
        if is_depthwise:
            return CompactMaps(sameness, len(weight), Depthwise(self.table(), *layer))
        source = self.content if isinstance(self.content, Grey) else self.table()
        return CompactMaps(sameness, len(weight), Convolution(source, *layer))

    def _normalised(self, mean: Tensor, variance: Tensor, **options: Any) -> CompactMaps:
        if options["training"]:
            raise TypeError("only a batch norm with frozen statistics is supported")
        scale = options["weight"] / (variance + options["eps"]).sqrt()
        shift = options["bias"] - mean * scale
        return replace(self, content=Rescaling(self.table(), scale.numpy(), shift.numpy()))

    def _pooled(self, side: int, stride: int, padding: int, **options: Any) -> CompactMaps:
        if options != {"dilation": 1, "ceil_mode": False, "return_indices": False}:
            raise TypeError("only plain max pooling is supported")
        sameness = self.sameness.through(side, stride, padding, padding)
        places, kinds = sameness.distinct
        vectors = new_vectors(len(places), self.channels)
        channel_loops.window_maxima(*self.table(), places, (side, stride, padding), vectors)
        return CompactMaps(sameness, self.channels, Table(vectors, kinds))

    def _enlarged(self, size: tuple[int, int], mode: str, **_: Any) -> CompactMaps:
        if mode != "nearest":
            raise TypeError("only nearest-neighbour interpolation is supported")
        ys, xs = (
            functional.interpolate(torch.arange(old).float()[None, None], new)[0, 0].int().numpy()
            for old, new in zip(self.shape[2:], size, strict=True)
        )
        vectors, index = self.table()
        return CompactMaps(
            self.sameness.at(ys, xs), self.channels, Table(vectors, index.take(ys, 1).take(xs, 2))
        )

    @classmethod
    def __torch_function__(
        cls, function: Callable[..., Any], _types: object, args: tuple[Any, ...], kwargs: Any = None
    ) -> Any:
        operations: dict[Callable[..., Any], Callable[..., CompactMaps]] = {
            functional.batch_norm: cls._normalised,
            functional.conv2d: cls._convolved,
            functional.max_pool2d: cls._pooled,
            functional.interpolate: cls._enlarged,
            functional.relu: cls.relu_,
            functional.silu: cls._silu,
        }
        return operations[function](*args, **kwargs or {}) if function in operations else NotImplemented
