"""Training further from a relation model, with nothing forgotten.

The new data trains a copy of the network. The result holds the original too, which goes on
scoring every relation that the copy did not learn well enough to assert.
"""

import torch

from img2kg.vision.network import PairNetwork
from img2kg.vision.relations import DEICTIC, RelationModel


@torch.no_grad()
def started(network: PairNetwork, names: list[str], base: RelationModel) -> None:
    """Give a new network for these relations the weights of the base's first."""
    first, known = base.heads[0].pairs, base.about["heads"][0]["relations"]
    state = {key: value for key, value in first.state_dict().items() if "scores" not in key}
    network.load_state_dict(state, strict=False)
    for row, name in enumerate(names):
        if name in known:
            for ours, theirs in zip(
                network.scores.parameters(), first.scores.parameters(), strict=True
            ):
                ours[row :: len(names)] = theirs[known.index(name) :: len(known)]


@torch.no_grad()
def joined(base: RelationModel, new: RelationModel) -> RelationModel:
    """One model with the relations that `new` asserts, and all others of `base`."""
    taken, (head,) = new.about["thresholds"], new.about["heads"]
    head = head | {"relations": [name if name in taken else None for name in head["relations"]]}
    vectors = {
        label: vector
        for model in (new, base)
        for label, vector in zip(model.about["labels"], model.text, strict=True)
    }
    about = new.about | {
        "heads": [*base.about["heads"], head],
        "labels": list(vectors),
        "deictic": None if taken.keys() & DEICTIC else base.about["deictic"],
        "thresholds": base.about["thresholds"] | taken,
    }
    model = RelationModel(about, base.rules)
    for ours, theirs in zip(model.heads, [*base.heads, *new.heads], strict=True):
        ours.load_state_dict(theirs.state_dict())
    model.mlp = base.mlp if about["deictic"] else None
    model.text = torch.stack(list(vectors.values()))
    for column, name in enumerate(model.names):
        owner = new if name in taken else base
        fitted = owner.calibration.view(2, -1)[:, owner.columns[name]]
        model.calibration.view(2, -1)[:, column] = fitted
    return model
