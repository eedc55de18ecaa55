"""Fine-tuning a relation model, with nothing forgotten.

The new data trains a copy of the network. The result holds the original too, which goes on
scoring every relation that the copy did not learn well enough to assert.
"""

import torch
from msgspec.structs import replace

from img2kg.vision.configs import DEICTIC
from img2kg.vision.relations.model import RelationModel
from img2kg.vision.relations.network import PairNetwork
from img2kg.vision.relations.scorer import RelationScorer


@torch.no_grad()
def initialise(network: PairNetwork, names: list[str], base: RelationModel) -> None:
    """Give a new network for these relations the weights of the base's first."""
    first, known = base.heads[0].pairs, base.config.heads[0].relations
    state = {key: value for key, value in first.state_dict().items() if "scores" not in key}
    network.load_state_dict(state, strict=False)
    for row, name in enumerate(names):
        if name in known:
            for ours, theirs in zip(
                network.scores.parameters(), first.scores.parameters(), strict=True
            ):
                ours[row :: len(names)] = theirs[known.index(name) :: len(known)]


@torch.no_grad()
def merged(base: RelationScorer, new: RelationScorer) -> RelationScorer:
    """One model with the relations that `new` asserts, and all others of `base`."""
    taken, (head,) = new.config.thresholds, new.config.heads
    head = replace(head, relations=[name if name in taken else None for name in head.relations])
    vectors = {
        label: vector
        for part in (new, base)
        for label, vector in zip(part.config.labels, part.model.text.cpu(), strict=True)
    }
    config = replace(
        new.config,
        heads=[*base.config.heads, head],
        labels=list(vectors),
        deictic=None if taken.keys() & DEICTIC else base.config.deictic,
        thresholds=base.config.thresholds | taken,
    )
    model = RelationModel(config)
    for ours, theirs in zip(model.heads, [*base.model.heads, *new.model.heads], strict=True):
        ours.load_state_dict(theirs.state_dict())
    model.mlp = base.model.mlp if config.deictic else None
    model.text = torch.stack(list(vectors.values()))
    result = RelationScorer(model, base.rules)
    for column, name in enumerate(model.names):
        owner = new if name in taken else base
        result.calibration.scale[column] = owner.calibration.scale[owner.model.columns[name]]
        result.calibration.shift[column] = owner.calibration.shift[owner.model.columns[name]]
    return result
