"""Ablation: zero nodes of the deictic MLP, and see which relation suffers (section III-E)."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from img2kg.errors import Img2kgError
from img2kg.files import StrPath
from img2kg.training.deictic import picture_features
from img2kg.training.labelled import Example, read_examples, respelled
from img2kg.training.synth import Kit, synthesize
from img2kg.vision.deictic import DeicticClassifier
from img2kg.vision.device import choose_device
from img2kg.vision.encoders.registry import load_encoder
from img2kg.vision.layers import DeicticMlp

GROUP_SHARE = 0.25
RANDOM_GROUPS = 20
SHAPE_SCENES = 300


@dataclass(frozen=True)
class Effect:
    """What zeroing a group of nodes does. Costs are means of E over all the scenes, in nats."""

    accuracy: dict[str, float]  # on each relation
    absolute_cost: float
    positive_cost: float
    negative_cost: float  # made positive, as in the paper's Figure 5


@dataclass(frozen=True)
class LayerAblation:
    """The findings for one hidden layer. Every mapping is keyed by relation."""

    influence: dict[str, list[float]]  # each node's mean E over that relation's scenes
    groups: dict[str, list[int]]  # the top 25% of nodes, strongest first
    effects: dict[str, Effect]  # of zeroing that relation's group
    control: Effect  # of zeroing as many nodes at random, averaged over 20 draws


@dataclass(frozen=True)
class Ablation:
    """The whole experiment. `dataclasses.asdict` gives its JSON form."""

    scenes: dict[str, int]  # how many show each relation
    baseline: dict[str, float]  # accuracy with nothing zeroed
    layers: dict[str, LayerAblation]  # "FC-0" and "FC-1"

    def tables(self) -> str:
        """The paper's Tables II and III, with the costs of its Figure 5, in Markdown."""
        tables = []
        for name, layer in self.layers.items():
            effects = {"none": Effect(self.baseline, 0, 0, 0)}
            effects |= {f"{relation} group": effect for relation, effect in layer.effects.items()}
            effects["random group"] = layer.control
            rows = [[f"Zeroed in {name}", *self.baseline, "abs. cost", "pos. cost", "neg. cost"]]
            for zeroed, e in effects.items():
                values = *e.accuracy.values(), e.absolute_cost, e.positive_cost, e.negative_cost
                rows.append([zeroed, *(f"{value:.3f}" for value in values)])
            widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
            rows.insert(1, ["-" * width for width in widths])
            tables.append("\n".join(f"| {' | '.join(map(str.ljust, r, widths))} |" for r in rows))
        return "\n\n".join(tables)


def ablate(
    scenes: StrPath | None = None,
    *,
    model: StrPath | None = None,
    split: str = "train",
    count: int | None = None,
    seed: int = 0,
    device: str = "auto",
) -> Ablation:
    """Run the experiment on a split of labelled pictures, or on 300 scenes of drawn shapes.

    `model` is a file from `train_deictic`, by default the shipped one. `count` keeps the first
    so many pictures, and `seed` draws the random groups.
    """
    classifier = DeicticClassifier.load(model, "cpu")
    if scenes is None:
        drawn = synthesize(Kit.load(split), count or SHAPE_SCENES)
        examples = [Example(image, scene.relations[0].predicate, split) for image, scene in drawn]
    else:
        examples = [example for example in read_examples(scenes) if example.split == split][:count]
        if not examples:
            raise Img2kgError(f"{scenes} has no labelled picture in the {split} split")
    examples = respelled(examples, classifier.relations)
    labels = torch.tensor([classifier.index(example.relation) for example in examples])
    encoder = load_encoder(classifier.config.encoder, choose_device(device))
    features = classifier.inputs(picture_features(encoder, examples))
    return ablate_features(classifier.mlp, features, labels, classifier.relations, seed)


@torch.no_grad()
def ablate_features(
    mlp: DeicticMlp, features: Tensor, labels: Tensor, relations: Sequence[str], seed: int = 0
) -> Ablation:
    """The experiment, given the MLP's inputs [N, width] and indices [N] into `relations`."""
    members = {relations[label]: labels == label for label in labels.unique().tolist()}
    fc0 = mlp.fc0(features).relu()
    fc1 = mlp.fc1(fc0).relu()
    layers = {
        "FC-0": _HiddenLayer(fc0, mlp.fc1, lambda sums: mlp.out(sums.relu()), labels, members),
        "FC-1": _HiddenLayer(fc1, mlp.out, lambda sums: sums, labels, members),
    }
    return Ablation(
        {relation: int(rows.sum()) for relation, rows in members.items()},
        layers["FC-1"].effect([[]]).accuracy,
        {name: layer.study(seed) for name, layer in layers.items()},
    )


class _HiddenLayer:
    """A hidden layer's outputs [N, nodes], the linear layer that reads them, and what follows."""

    def __init__(
        self,
        outputs: Tensor,
        next_layer: nn.Linear,
        to_logits: Callable[[Tensor], Tensor],
        labels: Tensor,
        members: dict[str, Tensor],
    ) -> None:
        self.outputs, self.weight, self.to_logits = outputs, next_layer.weight, to_logits
        self.labels, self.members = labels, members
        self.sums = next_layer(outputs)
        self.loss = F.cross_entropy(to_logits(self.sums).double(), labels, reduction="none")

    def zeroed(self, nodes: list[int]) -> tuple[Tensor, Tensor]:
        """For each scene: E, and whether the answer is still right."""
        logits = self.to_logits(self.sums.addmm(self.outputs[:, nodes], -self.weight[:, nodes].T))
        loss = F.cross_entropy(logits.double(), self.labels, reduction="none")
        return loss - self.loss, logits.argmax(1) == self.labels

    def effect(self, groups: list[list[int]]) -> Effect:
        """The mean effect of zeroing each group in turn."""
        costs, right = (torch.stack(part) for part in zip(*map(self.zeroed, groups), strict=True))
        return Effect(
            {name: right[:, rows].double().mean().item() for name, rows in self.members.items()},
            costs.abs().mean().item(),
            costs.relu().mean().item(),
            costs.clamp(max=0).abs().mean().item(),
        )

    def study(self, seed: int) -> LayerAblation:
        nodes = self.outputs.shape[1]
        size, generator = round(GROUP_SHARE * nodes), torch.Generator().manual_seed(seed)
        costs = torch.stack([self.zeroed([node])[0] for node in range(nodes)])  # [nodes, N]
        influence = {name: costs[:, rows].mean(1) for name, rows in self.members.items()}
        groups = {
            name: mean.argsort(descending=True, stable=True)[:size].tolist()
            for name, mean in influence.items()
        }
        draws = [torch.randperm(nodes, generator=generator)[:size] for _ in range(RANDOM_GROUPS)]
        return LayerAblation(
            {name: mean.tolist() for name, mean in influence.items()},
            groups,
            {name: self.effect([group]) for name, group in groups.items()},
            self.effect([draw.tolist() for draw in draws]),
        )
