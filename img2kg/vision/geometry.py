"""What two boxes say about a pair: measurements, rivals and binary masks.

Boxes here are [..., 4] corners, as fractions of the photo.
"""

import torch
from torch import Tensor

from img2kg.scene import Scene

MEASURES = 62
RIVALRY = 8
CONTEXT = 15
MASK_SIDE = 32
_THINNEST = 2e-3


def unit_boxes(scene: Scene) -> tuple[Tensor, float]:
    """A scene's boxes and its width over its height. With no size, the boxes' reach stands in."""
    width = scene.width or max([1.0] + [o.box.x2 for o in scene.objects])
    height = scene.height or max([1.0] + [o.box.y2 for o in scene.objects])
    boxes = torch.tensor([o.box for o in scene.objects], dtype=torch.float32).view(-1, 4)
    return boxes / torch.tensor([width, height, width, height]), width / height


def size(boxes: Tensor) -> Tensor:
    return (boxes[..., 2:] - boxes[..., :2]).clamp(min=_THINNEST)


def centre(boxes: Tensor) -> Tensor:
    return (boxes[..., :2] + boxes[..., 2:]) / 2


def union(a: Tensor, b: Tensor) -> Tensor:
    """The smallest box around both."""
    return torch.cat([a[..., :2].minimum(b[..., :2]), a[..., 2:].maximum(b[..., 2:])], -1)


def regions(pairs: Tensor) -> Tensor:
    """Pairs of boxes [..., 2, 4] with their union as a third."""
    return torch.cat([pairs, union(*pairs.chunk(2, -2))], -2)


def overlap(a: Tensor, b: Tensor) -> Tensor:
    """The width and height that two boxes share; a gap is negative."""
    return a[..., 2:].minimum(b[..., 2:]) - a[..., :2].maximum(b[..., :2])


def iou(a: Tensor, b: Tensor) -> Tensor:
    """Shared area over joint area, for boxes in any one unit."""
    shared = overlap(a, b).clamp(min=0).prod(-1)
    return shared / (size(a).prod(-1) + size(b).prod(-1) - shared)


def shared(a: Tensor, b: Tensor) -> Tensor:
    """The share of the smaller box that lies in the other."""
    return overlap(a, b).clamp(min=0).prod(-1) / size(a).prod(-1).minimum(size(b).prod(-1))


def mirrored(boxes: Tensor) -> Tensor:
    x1, y1, x2, y2 = boxes.unbind(-1)
    return torch.stack([1 - x2, y1, 1 - x1, y2], -1)


def measures(subject: Tensor, target: Tensor, aspect: Tensor) -> Tensor:
    """[P, MEASURES]: each box in the photo, in the union and against the other box."""
    around, shared = union(subject, target), overlap(subject, target)
    parts = [iou(subject, target)[:, None] * 3, aspect.log()[:, None]]
    for box, other in ((subject, target), (target, subject)):
        extent, other_extent = size(box), size(other)
        offset = (centre(box) - centre(other)) / other_extent
        parts += [
            box * 4 - 2,
            extent.log() + 1.5,
            (extent[:, :1] / extent[:, 1:] * aspect[:, None]).log(),
            torch.exp(-50 * torch.cat([box[:, :2], 1 - box[:, 2:]], 1).clamp(min=0)),  # cut off
            _in_frame(box, around) * 4 - 2,
            _squash(2 * _in_frame(box, other) - 1),
            _squash(2 * offset),
            _squash(2 * offset[:, :1].abs()),
            _squash(2 * shared / extent),
            (shared.clamp(min=0) / extent).prod(1, keepdim=True) * 3 - 1,
        ]
    ratio = (size(subject) / size(target)).log()
    shift = (subject - target) / size(around).repeat(1, 2)
    parts += [ratio, _squash(10 * shift), _squash(20 * shared), size(around).log() + 1]
    return torch.cat(parts, 1)


def rivalry(boxes: Tensor, labels: Tensor) -> Tensor:
    """[N, N, RIVALRY]: how a pair compares with those that others of the same class would make.

    Of three people near one racket, the closest and largest most likely holds it.
    """
    a, b = boxes[:, None], boxes[None]
    area = size(boxes).prod(-1)
    covered = overlap(a, b).clamp(min=0).prod(-1) / area[:, None].minimum(area[None])
    distance = ((centre(a) - centre(b)) / (size(a) + size(b))).norm(dim=-1).clamp(max=5)
    alike = (labels[:, None] == labels[None]).float()
    claims = torch.stack([4 * covered, -6 * distance]).exp()
    claims = claims * (1 - torch.eye(len(boxes))) + 1e-15
    shares = (claims / (alike @ claims)).log().clamp(min=-6) / 2  # [2, subject, object]
    standing = torch.stack([(area / (alike * area).amax(1)).log() / 2, alike.sum(1).log()])
    one_way = torch.cat([shares, standing[:, :, None].expand(-1, -1, len(boxes))])
    return torch.cat([one_way, one_way.transpose(1, 2)]).permute(1, 2, 0)


def context(boxes: Tensor) -> Tensor:
    """[N, N, CONTEXT]: what the photo's other boxes say of a pair, whatever their classes.

    A cup whose foot lies in a table's box stands where the table does, and on nothing else.
    """
    a, b = boxes[:, None], boxes[None]
    (width, height), foot = size(boxes).unbind(1), boxes[:, 3]
    area, others = width * height, 1 - torch.eye(len(boxes))
    spanned = overlap(a, b)[..., 0].clamp(min=0) / width[:, None]
    under_top = (20 * (a[..., 3] - b[..., 1]) / height + 2).sigmoid()
    over_foot = (20 * (b[..., 3] - a[..., 3]) / height - 2).sigmoid()
    fit = (area[:, None] / area).clamp(max=1) ** 0.25
    rests = spanned**2 * under_top * over_foot * fit * others  # [thing, what may bear it]
    bearer = rests / (rests.sum(1, True) + 0.1)
    drop = bearer @ foot - bearer.sum(1) * foot  # from its foot to its bearer's
    hidden = overlap(a, b).clamp(min=0).prod(-1) / area[:, None] * (b[..., 3] > a[..., 3])
    one_way = [
        3 * bearer,
        (rests.sum(1, True) - rests).mul(4).log1p(),
        (bearer.sum(0)[:, None] - bearer.T).mul(2).log1p(),
        _squash(10 * drop)[:, None].expand_as(rests),
        (hidden.sum(1, True) - hidden).mul(4).log1p(),
    ]
    lowered, grown = foot - foot.mean(), area.log() - area.log().mean()
    perspective = (lowered * grown).sum() / (lowered.square().sum() + 0.02)
    photo = (_squash(perspective), 4 * foot.min() - 2, 4 * foot.mean() - 2, area.log().mean() + 3)
    both_ways = [3 * bearer @ bearer.T, *(value.expand_as(rests) for value in photo)]
    return torch.stack([*one_way, *(part.T for part in one_way), *both_ways], -1)


def masks(subject: Tensor, target: Tensor) -> Tensor:
    """[P, 2, 32, 32]: ones on the cells that each box touches, in the frame of their union."""
    around = union(subject, target)
    cells = torch.stack([_in_frame(subject, around), _in_frame(target, around)], 1) * MASK_SIDE
    edges = torch.arange(MASK_SIDE, device=subject.device)
    touched = ((cells[..., :2, None] < edges + 1) & (cells[..., 2:, None] > edges)).float()
    return touched[:, :, 1, :, None] * touched[:, :, 0, None, :]


def _in_frame(box: Tensor, frame: Tensor) -> Tensor:
    return (box - frame[:, :2].repeat(1, 2)) / size(frame).repeat(1, 2)


def _squash(x: Tensor) -> Tensor:
    return x.sign() * x.abs().log1p()
