"""Trains small networks for a few steps in f64, and prints what the engine's tests must reproduce.

    python benches/step/solver_steps.py > worker/engine/src/tests/pytorch.json

`worker/engine/src/tests/pytorch.rs` makes the same images and first weights from the same formula.
Every step uses all the images and nothing is dropped, so no random stream is involved.
"""

import json
import math
from collections.abc import Callable

import networks
import torch
from torch import Tensor, nn

IMAGES = 5
STEPS = 4
L2 = 0.01
KEPT = 24
"""About how many values of each array are printed."""


def pattern(count: int, salt: int) -> Tensor:
    """Whole numbers from 0 to 250 in no simple order."""
    index = torch.arange(count) + salt
    return (index * index * 31 + index * 17) % 65521 % 251


def pixels(shape: tuple[int, int, int]) -> Tensor:
    return pattern(IMAGES * math.prod(shape), 0).double().view(IMAGES, *shape)


def train(
    network: nn.Sequential,
    shape: tuple[int, int, int],
    penalised: list[str],
    solver: Callable[[nn.Module], Callable[[int], None]],
) -> dict[str, list[float]]:
    network.double()
    images = pixels(shape) / 255
    labels = pattern(IMAGES, 1) % 10
    for name, parameter in network.named_parameters():
        values = pattern(parameter.numel(), 100 * int(name.split(".")[0]) + len(name)).double()
        scale = math.sqrt(parameter.numel() / len(parameter))
        parameter.data = (values.view_as(parameter) / 125 - 1) / scale
    before = {name: array.clone() for name, array in network.state_dict().items()}

    step = solver(network)
    for number in range(STEPS):
        network.zero_grad()
        penalty = sum(network.get_parameter(name).square().sum() for name in penalised)
        torch.autograd.backward(networks.loss(network(images), images, labels) + L2 * penalty)
        step(number)

    results = {"loss": networks.loss(network.eval()(images), images, labels).view(1)}
    for name, array in network.state_dict().items():
        if array.is_floating_point():
            results[name] = (array - before[name]).flatten()[:: array.numel() // KEPT | 1]
    return {name: [float(f"{x:.6g}") for x in array.tolist()] for name, array in results.items()}


def adam_on_a_cosine(network: nn.Module) -> Callable[[int], None]:
    adam = torch.optim.Adam(network.parameters(), lr=0.01)
    schedule = torch.optim.lr_scheduler.CosineAnnealingLR(adam, STEPS)

    def step(_number: int) -> None:
        adam.step()
        schedule.step()

    return step


def caffe_sgd(network: nn.Module, rate: float = 0.02) -> Callable[[int], None]:
    sgd = networks.CaffeSgd(network, momentum=0.9, decay=0.05)
    return lambda number: sgd.step(rate * (1 + 1e-4 * number) ** -0.75)


def main() -> None:
    block = [(2, 4), (3, 5)]
    auto_encoder = networks.auto_encoder(2, 7, block, transposed=True)
    classifier = networks.classifier(2, 7, [block], rate=0)
    cifar_quick = networks.cifar_quick(pixels((3, 22, 22)).mean(0), rate=0)
    results = {
        "cifar_quick": train(cifar_quick, (3, 22, 22), [], lambda net: caffe_sgd(net, 0.0002)),
        "auto_encoder": train(auto_encoder, (2, 7, 7), ["0.weight", "2.weight"], adam_on_a_cosine),
        "classifier": train(classifier, (2, 7, 7), ["0.weight", "3.weight"], caffe_sgd),
        "lenet": train(networks.lenet(1, 16, rate=0), (1, 16, 16), [], caffe_sgd),
    }
    print(json.dumps(results).replace("], ", "],\n  ").replace("}, ", "},\n "))


if __name__ == "__main__":
    main()
