import copy
import json

import pytest
import torch
from support import succeeds
from torch.nn import functional as F

from img2kg.diagnostics.ablation import ablate_features
from img2kg.vision.layers import DeicticMlp


@pytest.mark.parametrize(("layer", "reader"), [("FC-0", "fc1"), ("FC-1", "out")])
@torch.no_grad()
def test_the_figures_equal_those_of_a_network_with_the_nodes_cut(layer, reader):
    torch.manual_seed(0)
    mlp, features, labels = DeicticMlp(8, 2).eval(), 9 * torch.randn(40, 8), torch.arange(40) % 2
    found = ablate_features(mlp, features, labels, ["a", "b"]).layers[layer]

    def cut(nodes):
        without = copy.deepcopy(mlp)
        getattr(without, reader).weight[:, nodes] = 0
        before, after = (
            F.cross_entropy(m(features), labels, reduction="none") for m in (mlp, without)
        )
        return after - before, without(features).argmax(1) == labels

    group = found.groups["b"]
    assert len(group) == len(found.influence["b"]) // 4
    assert max(found.influence["b"]) == pytest.approx(
        cut(group[:1])[0][1::2].mean().item(), abs=1e-5
    )
    costs, right = cut(group)
    assert found.effects["b"].positive_cost == pytest.approx(costs.relu().mean().item(), abs=1e-5)
    assert found.effects["b"].accuracy["b"] == pytest.approx(right[1::2].float().mean().item())


def test_a_relations_group_matters_more_than_a_random_one(tmp_path):
    result = succeeds("ablate", "--count", 18, "--json", "-o", tmp_path / "ablation.png")
    for layer in json.loads(result.stdout)["layers"].values():
        for effect in layer["effects"].values():
            assert effect["positive_cost"] > layer["control"]["positive_cost"]
    assert (tmp_path / "ablation.png").exists()
