"""Layers that several models share."""

from torch import Tensor, nn
from torch.nn import functional as F

DROPOUT = 0.5


class DeicticMlp(nn.Module):
    """The deictic paper's inputs-512-256-classes. `fc0` and `fc1` are its FC-0 and FC-1."""

    def __init__(self, inputs: int, classes: int) -> None:
        super().__init__()
        self.fc0 = nn.Linear(inputs, 512)
        self.fc1 = nn.Linear(512, 256)
        self.out = nn.Linear(256, classes)

    def forward(self, features: Tensor) -> Tensor:
        """Logits: [N, inputs] to [N, classes]."""
        hidden = F.dropout(F.relu(self.fc0(features)), DROPOUT, self.training)
        hidden = F.dropout(F.relu(self.fc1(hidden)), DROPOUT, self.training)
        return F.linear(hidden, self.out.weight, self.out.bias)


def standardise(vectors: Tensor) -> Tensor:
    """An encoder's vectors at one scale, since a large region pools larger values."""
    return F.layer_norm(vectors.float(), vectors.shape[-1:])
