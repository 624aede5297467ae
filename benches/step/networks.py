"""swarmtune's networks and solvers in PyTorch: the peer for speed, and an independent reference.

Each module stands for one of the engine's layers, so parameters have the same names on both sides.
"""

# Where PyTorch is not installed, its classes have no types.
# mypy: allow-subclassing-any

import math
from collections.abc import Sequence

import torch
from torch import Tensor, nn
from torch.nn import functional

Block = Sequence[tuple[int, int]]
"""The (kernel, maps) of each convolution. 2x2 pooling follows them."""


class SameConv(nn.Conv2d):
    """SAME padding. An even filter pads more at the end, or at the start if `mirrored`."""

    def __init__(self, inputs: int, maps: int, kernel: int, mirrored: bool = False) -> None:
        less, more = (kernel - 1) // 2, kernel // 2
        super().__init__(inputs, maps, kernel, padding=less if less == more else 0)
        self.uneven = [] if less == more else 2 * ([more, less] if mirrored else [less, more])

    def forward(self, x: Tensor) -> Tensor:
        return super().forward(functional.pad(x, self.uneven) if self.uneven else x)


class SameConvTranspose(nn.ConvTranspose2d):
    """The transpose of a `SameConv`."""

    def forward(self, x: Tensor, output_size: list[int] | None = None) -> Tensor:
        start = (self.kernel_size[0] - 1) // 2
        full = super().forward(x, output_size)
        return full[..., start : start + x.shape[2], start : start + x.shape[3]]


class Upsample(nn.Module):
    """Doubles each side, and crops it to `side`."""

    def __init__(self, side: int) -> None:
        super().__init__()
        self.side = side

    def forward(self, x: Tensor) -> Tensor:
        doubled: Tensor = functional.interpolate(x, scale_factor=2)
        return doubled[..., : self.side, : self.side] if self.side % 2 else doubled


class Dense(nn.Linear):
    def forward(self, x: Tensor) -> Tensor:
        return super().forward(x.flatten(1))


class Centre(nn.Module):
    """Pixels from 0 to 255, less the `mean` image."""

    mean: Tensor

    def __init__(self, mean: Tensor) -> None:
        super().__init__()
        self.register_buffer("mean", mean)

    def forward(self, x: Tensor) -> Tensor:
        return 255 * x - self.mean


def pool() -> nn.Module:
    return nn.MaxPool2d(2, ceil_mode=True)


def head(inputs: int, hidden: int, rate: float) -> list[nn.Module]:
    return [Dense(inputs, hidden), nn.ReLU(), nn.Dropout(rate), Dense(hidden, 10)]


def lenet(channels: int, side: int, rate: float) -> nn.Sequential:
    kernel = 5 if side >= 28 else 3
    layers: list[nn.Module] = []
    for maps in (20, 50):
        layers += [nn.Conv2d(channels, maps, kernel), pool()]
        channels, side = maps, math.ceil((side - kernel + 1) / 2)
    return nn.Sequential(*layers, *head(channels * side * side, 500, rate))


def cifar_quick(mean: Tensor, rate: float) -> nn.Sequential:
    channels, side, _ = mean.shape
    layers: list[nn.Module] = [Centre(mean)]
    for depth, maps in enumerate((32, 32, 64)):
        layers.append(nn.Conv2d(channels, maps, 5, padding=2))
        if depth == 0:
            layers += [nn.MaxPool2d(3, 2, ceil_mode=True), nn.ReLU()]
        else:
            layers += [nn.ReLU(), nn.AvgPool2d(3, 2, ceil_mode=True)]
        channels, side = maps, math.ceil((side - 1) / 2)
    head = [Dense(channels * side * side, 64), nn.Dropout(rate), Dense(64, 10)]
    return nn.Sequential(*layers, *head)


def auto_encoder(channels: int, side: int, block: Block, transposed: bool) -> nn.Sequential:
    """Unless `transposed`, the decoder uses plain convolutions, which can compute the same."""
    encoder: list[nn.Module] = []
    decoder: list[nn.Module] = []
    for depth, (kernel, maps) in enumerate(block):
        encoder += [SameConv(channels, maps, kernel), nn.ReLU()]
        undo = (
            SameConvTranspose(maps, channels, kernel)
            if transposed
            else SameConv(maps, channels, kernel, mirrored=True)
        )
        decoder = [undo, *([nn.ReLU()] if depth else []), *decoder]
        channels = maps
    return nn.Sequential(*encoder, pool(), Upsample(side), *decoder)


def classifier(channels: int, side: int, blocks: Sequence[Block], rate: float) -> nn.Sequential:
    layers: list[nn.Module] = []
    for block in blocks:
        for kernel, maps in block:
            layers += [SameConv(channels, maps, kernel), nn.BatchNorm2d(maps), nn.ReLU()]
            channels = maps
        layers.append(pool())
        side = math.ceil(side / 2)
    return nn.Sequential(*layers, *head(channels * side * side, 512, rate))


def loss(output: Tensor, images: Tensor, labels: Tensor) -> Tensor:
    """The reconstruction error of an auto-encoder, or the cross-entropy of a classifier."""
    if output.dim() == images.dim():
        return functional.mse_loss(output, images, reduction="sum") / len(images)
    return functional.cross_entropy(output, labels)


class CaffeSgd:
    """The rate sits inside the momentum, and biases learn twice as fast."""

    def __init__(self, network: nn.Module, momentum: float, decay: float) -> None:
        self.momentum, self.decay = momentum, decay
        self.parameters = [
            (parameter, torch.zeros_like(parameter), 2 if name.endswith("bias") else 1)
            for name, parameter in network.named_parameters()
        ]

    def step(self, rate: float) -> None:
        with torch.no_grad():
            for parameter, history, boost in self.parameters:
                assert parameter.grad is not None
                history *= self.momentum
                history += boost * rate * (parameter.grad + self.decay * parameter)
                parameter.sub_(history)
