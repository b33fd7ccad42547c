"""Muon for the inner matrices, and Adam for the rest."""

from collections import defaultdict

import torch
from torch import Tensor, nn

_MOMENTUM, _DECAY = 0.94, 0.08
_NEWTON_SCHULZ = 3.4445, -4.775, 2.0315


def _matrix(weight: Tensor) -> Tensor:
    return (weight.permute(0, 2, 3, 1) if weight.ndim == 4 else weight).flatten(1)


class Optimiser:
    """torch's own Muon takes no convolutions, and launches kernels for each matrix; here equal shapes go together."""

    def __init__(self, network: nn.Module) -> None:
        groups: dict[torch.Size, list[Tensor]] = defaultdict(list)
        others: list[Tensor] = []
        for name, weight in network.named_parameters():
            inner = weight.ndim > 1 and name.endswith("weight") and "head" not in name and "stem" not in name
            (groups[weight.shape] if inner else others).append(weight)
        self._groups = [
            (weights, torch.stack([0 * _matrix(w.detach()) for w in weights])) for weights in groups.values()
        ]
        self.rate = others[0].new_zeros(())  # a tensor, so that a recorded step follows it
        self._adam = torch.optim.Adam(others, self.rate, betas=(0.9, 0.98), fused=True, capturable=self.rate.is_cuda)

    @torch.no_grad()
    def step(self) -> None:
        self._adam.step()
        for weights, momentum in self._groups:
            gradients = torch.stack([_matrix(weight.grad) for weight in weights if weight.grad is not None])
            update = _orthogonalised(gradients.lerp_(momentum.lerp_(gradients, 1 - _MOMENTUM), _MOMENTUM))
            matrices = [_matrix(weight) for weight in weights]
            assert matrices[0].data_ptr() == weights[0].data_ptr(), "convolutions must be stored channels last"
            change = torch.stack(matrices).mul_(_DECAY).add_(update, alpha=0.2 * max(update.shape[1:]) ** 0.5)
            torch._foreach_sub_(matrices, change.mul_(self.rate).unbind())


def _orthogonalised(matrices: Tensor) -> Tensor:
    tall = matrices.shape[1] > matrices.shape[2]
    x = matrices / (matrices.norm(dim=(1, 2), keepdim=True) + 1e-12)
    x = (x.mT if tall else x).to(torch.bfloat16 if x.is_cuda else x.dtype)
    linear, cubic, quintic = _NEWTON_SCHULZ
    for _ in range(5):
        gram = x @ x.mT
        x = torch.baddbmm(x, torch.baddbmm(gram, gram, gram, beta=cubic, alpha=quintic), x, beta=linear)
    return (x.mT if tall else x).float().contiguous()
