"""Scoring one preprocessed picture with several networks, each in both horizontal flips."""

from collections.abc import Callable, Sequence
from itertools import product
from typing import NamedTuple

import torch
from torch import Tensor
from torchvision.ops import clip_boxes_to_image, nms

from mammocast.detection.network import RetinaNet, finest_anchor_count, mirrored_anchors
from mammocast.detection.passes import Pass
from mammocast.detection.preprocessing import as_batch, reduced
from mammocast.exams.pixels.breast import Brightness
from mammocast.nn.inference.engine import Engine

SAME_LESION_IOU = 0.2
MAX_BOXES = 20
_CANDIDATE_ANCHORS = 1000


class Boxes(NamedTuple):
    """Boxes and their scores, with the highest score first."""

    corners: Tensor
    scores: Tensor


@torch.inference_mode()
def find_boxes(
    networks: Sequence[RetinaNet],
    picture: Brightness,
    engine: Engine,
    *,
    both_flips: bool = True,
    coarse_scale: float | None = None,
    is_wanted: Callable[[Tensor], Tensor] = lambda scores: scores >= 0,
) -> Boxes:
    """Find the malignant boxes whose scores are wanted, and always the best one.

    With `coarse_scale`, the boxes of a reduced copy compete with those of the picture itself.
    """
    corners, scores = _candidates(networks, picture, engine, both_flips, is_wanted, is_coarse=False)
    if coarse_scale:
        copy, factors = reduced(picture, coarse_scale)
        large = _candidates(networks, copy, engine, both_flips, is_wanted, is_coarse=True)
        corners, scores = torch.cat([corners, large.corners * factors]), torch.cat([scores, large.scores])
    kept = nms(corners, scores, SAME_LESION_IOU)[:MAX_BOXES]
    kept = kept[: max(int(is_wanted(scores[kept]).sum()), 1)]
    return Boxes(corners[kept], scores[kept])


def _candidates(
    networks: Sequence[RetinaNet],
    picture: Brightness,
    engine: Engine,
    both_flips: bool,
    is_wanted: Callable[[Tensor], Tensor],
    is_coarse: bool,
) -> Boxes:
    """Average each anchor's score and box over the networks and flips.

    As in the paper, the picture's score is the mean of each pass's own maximum. Passes peak on neighbouring
    anchors, so the averaged scores are scaled until the best box carries that score.
    """
    plain = as_batch([picture])
    rows, columns = plain.shape[2:]
    batches = engine.batches([plain, plain.flip(3)] if both_flips else [plain])
    passes = list(engine.each(lambda pair: Pass(pair[0], pair[1], engine), product(networks, batches)))
    # For each network and flip, the number that each of the plain picture's anchors has there.
    mirrored = mirrored_anchors(rows, columns).to(engine.device)
    orders = torch.stack([mirrored[mirrored], mirrored][: 1 + both_flips]).repeat(len(networks), 1)
    if is_coarse:
        orders = orders[:, finest_anchor_count(rows, columns) :]
    all_scores = torch.cat([one_pass.scores for one_pass in passes]).take_along_dim(orders, dim=1)
    scores, best = all_scores.mean(dim=0).topk(min(_CANDIDATE_ANCHORS, all_scores.shape[1]))
    scores = scores / scores[0].clamp(min=1e-30) * all_scores.amax(dim=1).mean()
    count = max(int(is_wanted(scores.cpu()).sum()), 1)

    asked = zip(passes, orders[:, best[:count]].chunk(len(passes)), strict=True)
    all_boxes = torch.cat(list(engine.each(lambda pair: pair[0].boxes(pair[1]), asked)))
    if both_flips:
        x0, y0, x1, y1 = all_boxes[1::2].unbind(-1)
        all_boxes[1::2] = torch.stack([columns - x1, y0, columns - x0, y1], dim=-1)
    return Boxes(clip_boxes_to_image(all_boxes.mean(dim=0), picture.shape).cpu(), scores[:count].cpu())
