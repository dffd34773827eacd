"""The paper's autoencoders in plain PyTorch, as a baseline: batch 128, Adam at 0.001, 20 epochs."""

import itertools

import numpy as np
import torch
from torch import nn


class Model(nn.Module):
    def __init__(self, method: str, widths: list[int], code: int) -> None:
        super().__init__()
        self.method = method
        read = code * len(widths) if method == "caeme" else code
        self.encoders = nn.ModuleList(nn.Linear(width, code) for width in widths)
        self.decoders = nn.ModuleList(nn.Linear(read, width) for width in widths)
        for layer in [*self.encoders, *self.decoders]:
            nn.init.normal_(layer.weight, std=0.01)
            nn.init.zeros_(layer.bias)

    def forward(self, inputs: list[torch.Tensor], clean: list[torch.Tensor]) -> tuple:
        """The whole loss, and its reconstruction part."""
        codes = [torch.relu(f(x)) for f, x in zip(self.encoders, inputs, strict=True)]
        read, agreement = codes, 0
        if self.method == "caeme":
            read = [torch.cat(codes, dim=1)] * len(codes)
        elif self.method == "aaeme":
            read = [nn.functional.normalize(sum(codes), dim=1)] * len(codes)
        else:
            agreement = sum(_squared(a - b) for a, b in itertools.combinations(codes, 2))
        error = sum(_squared(g(h) - x) for g, h, x in zip(self.decoders, read, clean, strict=True))
        return error + agreement, error


def _squared(difference: torch.Tensor) -> torch.Tensor:
    return difference.square().sum(dim=1).mean()


def train(method: str, sources: list[np.ndarray]) -> Model:
    torch.manual_seed(0)
    data = [torch.from_numpy(source) for source in sources]
    model = Model(method, [source.shape[1] for source in sources], 300)
    optimizer = torch.optim.Adam(model.parameters(), lr=0.001)
    for _ in range(20):
        for rows in torch.randperm(len(data[0])).split(128):
            clean = [source[rows] for source in data]
            total, _ = model([x * (torch.rand_like(x) >= 0.05) for x in clean], clean)
            optimizer.zero_grad()
            total.backward()
            optimizer.step()
    return model


def losses(model: Model, inputs: list[np.ndarray], clean: list[np.ndarray]) -> list[float]:
    with torch.no_grad():
        tensors = ([torch.tensor(x) for x in side] for side in (inputs, clean))
        return [float(value) for value in model(*tensors)]
