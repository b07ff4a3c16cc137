"""A stand-in for one picture's feature maps, which holds each distinct pixel once."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from mammocast.nn.inference.fast import loops
from mammocast.nn.inference.fast.convolution import Convolution, Rescaling, Table, new_vectors
from mammocast.nn.inference.fast.sameness import Mask, Sameness

_SAMPLE_STEP = 16


@dataclass
class CompactMaps:
    """Modules with frozen weights take it for a tensor of shape (1, channel, row, column).

    A convolution waits until its result is needed, so that a sum and a ReLU after it cost no further pass.
    An operation that is not written here raises TypeError.
    """

    sameness: Sameness
    content: Table | Convolution | Rescaling

    @classmethod
    def of(cls, maps: Tensor) -> "CompactMaps":
        """Of a grey picture, the commonest value is the background. Other maps have none."""
        pixels = maps[0].permute(1, 2, 0).numpy()
        rows, columns, channels = pixels.shape
        varied = np.ones((rows, columns), bool)
        if channels == 1:
            values, counts = np.unique(pixels[::_SAMPLE_STEP, ::_SAMPLE_STEP], return_counts=True)
            varied = pixels[..., 0] != values[counts.argmax()]
        vectors = new_vectors(rows * columns, channels)
        vectors[1:].reshape(pixels.shape)[:] = pixels
        index = np.arange(1, len(vectors), dtype=np.int32).reshape(rows, columns)
        return cls(Sameness.outside(varied), Table(vectors, index))

    def dim(self) -> int:
        return len(self.shape)

    @property
    def shape(self) -> torch.Size:
        content = self.content
        channels = content.vectors.shape[1] if isinstance(content, Table) else len(content.bias)
        return torch.Size((1, channels, *self.sameness.varied.shape))

    def table(self) -> Table:
        if not isinstance(self.content, Table):
            self.content = self.content.run(self.sameness)
        return self.content

    def dense(self) -> Tensor:
        """Pixels that must be equal are so to the last bit, as they are in plain torch."""
        (vectors, index), (ys, xs, kinds) = self.table(), self.sameness.distinct()
        return torch.from_numpy(vectors[index[ys, xs][kinds]]).permute(2, 0, 1)[None]

    def only_near(self, wanted: Mask, reach: int) -> "CompactMaps":
        """Zeros, and so background, wherever no wanted pixel is within reach."""
        kept = Sameness.outside(wanted).through(2 * reach + 1, 1, reach, reach).varied
        vectors, index = self.table()
        return CompactMaps(Sameness.outside(kept), Table(vectors, index * kept))

    def relu_(self, inplace: bool = True) -> "CompactMaps":
        """Like `add_`, it leaves this object as it is: the caller must use what comes back."""
        if not isinstance(content := self.content, Table):
            return CompactMaps(self.sameness, content._replace(relu=True))
        return CompactMaps(self.sameness, Table(np.maximum(content.vectors, 0), content.numbers))

    def add_(self, other: "CompactMaps") -> "CompactMaps":
        content = self.content
        if not isinstance(content, Convolution) or content.added or content.relu or self.shape != other.shape:
            raise TypeError("only a convolution's result can be added to, and only maps of its shape")
        return CompactMaps(self.sameness.with_other(other.sameness), content._replace(added=other.table()))

    __add__ = add_

    def _convolved(self, weight: Tensor, bias: Tensor | None, *geometry: Any) -> "CompactMaps":
        (stride, _), (padding, _), _, _ = geometry
        side = weight.shape[2]
        expected = ((stride, stride), (padding, padding), (1, 1), 1), (self.shape[1], side, side)
        if (geometry, weight.shape[1:]) != expected or weight.requires_grad:
            raise TypeError("only square, frozen convolutions without groups or dilation are supported")
        offsets = np.zeros(len(weight), np.float32) if bias is None else bias.numpy()
        return CompactMaps(
            self.sameness.through(side, stride, padding, padding),
            Convolution(self.table(), weight, offsets, stride, padding),
        )

    def _normalised(self, mean: Tensor, variance: Tensor, **options: Any) -> "CompactMaps":
        if options["training"]:
            raise TypeError("only a batch norm with frozen statistics is supported")
        scale = options["weight"] / (variance + options["eps"]).sqrt()
        shift = options["bias"] - mean * scale
        return CompactMaps(self.sameness, Rescaling(self.table(), scale.numpy(), shift.numpy()))

    def _pooled(self, side: int, stride: int, padding: int, **options: Any) -> "CompactMaps":
        if options != {"dilation": 1, "ceil_mode": False, "return_indices": False}:
            raise TypeError("only plain max pooling is supported")
        sameness = self.sameness.through(side, stride, padding, padding)
        ys, xs, kinds = sameness.distinct()
        vectors = new_vectors(len(ys), self.shape[1])
        loops.window_maxima(*self.table(), ys * stride - padding, xs * stride - padding, side, vectors[1:])
        return CompactMaps(sameness, Table(vectors, kinds + 1))

    def _enlarged(self, size: tuple[int, int], mode: str, **_: Any) -> "CompactMaps":
        if mode != "nearest":
            raise TypeError("only nearest-neighbour interpolation is supported")
        ys, xs = (
            functional.interpolate(torch.arange(old).float()[None, None], new)[0, 0].int().numpy()
            for old, new in zip(self.shape[2:], size, strict=True)
        )
        vectors, index = self.table()
        return CompactMaps(self.sameness.at(ys, xs), Table(vectors, index[np.ix_(ys, xs)]))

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
        }
        return operations[function](*args, **kwargs or {}) if function in operations else NotImplemented
