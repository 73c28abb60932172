"""The network in torch: the reference for the exported one, and the CUDA path."""

from collections.abc import Callable, Mapping
from dataclasses import fields

import torch
from torch import Tensor, nn

from physfusion_ros.contract import POINT_COLUMNS, Memory, Outputs
from physfusion_ros.errors import InputError
from physfusion_ros.model.config import ModelConfig
from physfusion_ros.model.network import PhysFusion
from physfusion_ros.model.tqa import empty_memory
from physfusion_ros.runtime.weights import Weights
from physfusion_ros.sensing.geometry import Array

OUTPUT_NAMES = [field.name for field in fields(Outputs)]


def load_network(weights: Weights) -> PhysFusion:
    """The network with these weights, ready for inference."""
    network = PhysFusion(weights.about.config, len(weights.about.class_names))
    try:
        network.load_state_dict({name: torch.from_numpy(array) for name, array in weights.tensors().items()})
    except RuntimeError as error:
        raise InputError(f"{weights.path} does not fit its own config: {str(error)[:300]}") from None
    return network.eval().requires_grad_(False)


def blank_inputs(config: ModelConfig) -> dict[str, Tensor]:
    """One frame's inputs by name, all zero."""
    image = torch.zeros(1, config.image.height, config.image.width, 3, dtype=torch.uint8)
    return {
        "image": image,
        "points": torch.zeros(1, config.radar.points, POINT_COLUMNS),
        **empty_memory(config, 1).items(),
    }


class Flat(nn.Module):
    """The network with plain tensors in and out, in the contract's order."""

    def __init__(self, network: PhysFusion) -> None:
        super().__init__()
        self.network = network

    def forward(self, image: Tensor, points: Tensor, *memory: Tensor) -> tuple[Tensor, ...]:
        """One step."""
        return tuple(
            x.float() for x in self.network(image, points, Memory(*memory)).outputs().items().values()
        )


def graphed(forward: Callable[[], tuple[Tensor, ...]]) -> Callable[[], tuple[Tensor, ...]]:
    """`forward` as one CUDA graph, which reads and writes the same tensors in every call."""
    forward()  # lets cuDNN and cuBLAS set themselves up, which a graph cannot record
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        outputs = forward()

    def replay() -> tuple[Tensor, ...]:
        graph.replay()
        return outputs

    return replay


class TorchSession:
    """Runs eagerly on a CPU, and as one CUDA graph on a GPU."""

    def __init__(self, weights: Weights, cuda: bool, half: bool, threads: int) -> None:
        if cuda and not torch.cuda.is_available():
            raise InputError("runtime.device is cuda, but torch finds no CUDA device")
        torch.set_num_threads(threads)
        self._device, self._half = "cuda" if cuda else "cpu", half and cuda
        self.name = f"torch on {self._device}, {'float16' if self._half else 'float32'}"
        self._network = Flat(load_network(weights)).to(self._device, memory_format=torch.channels_last)  # type: ignore[call-overload]
        self._inputs = {name: x.to(self._device) for name, x in blank_inputs(weights.about.config).items()}
        self._run = graphed(self._forward) if cuda else self._forward

    def _forward(self) -> tuple[Tensor, ...]:
        with torch.no_grad(), torch.autocast("cuda", torch.float16, enabled=self._half, cache_enabled=False):
            return self._network(*self._inputs.values())

    def __call__(self, inputs: Mapping[str, Array]) -> dict[str, Array]:
        """Run on a batch of one."""
        for name, tensor in self._inputs.items():
            tensor.copy_(torch.from_numpy(inputs[name]))
        return {name: x.cpu().numpy() for name, x in zip(OUTPUT_NAMES, self._run(), strict=True)}
