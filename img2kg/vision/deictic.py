"""The deictic MLP of "Identifying Spatial Relations in Images using CNNs" (section IV-B)."""

from torch import Tensor, nn
from torch.nn import functional as F

DROPOUT = 0.5


class DeicticMlp(nn.Module):
    """inputs-512-256-classes. `fc0` and `fc1` are the paper's layers FC-0 and FC-1."""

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
