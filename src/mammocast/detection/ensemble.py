"""Scoring one preprocessed picture with several networks, each in both horizontal flips."""

from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch import Tensor
from torchvision.ops import clip_boxes_to_image, nms

from mammocast.detection.network import BOX_CODER, MALIGNANT, RetinaNet, mirrored_anchors
from mammocast.detection.preprocessing import as_batch
from mammocast.errors import UnusableImageError
from mammocast.exams.breast import Brightness

SAME_LESION_IOU = 0.2
MAX_BOXES = 20
_CANDIDATE_ANCHORS = 1000


class Boxes(NamedTuple):
    """The best first."""

    corners: Tensor
    scores: Tensor


@torch.inference_mode()
def find_boxes(networks: Sequence[RetinaNet], picture: Brightness, *, both_flips: bool = True) -> Boxes:
    """Each anchor's scores and boxes are averaged.

    As in the paper, the picture's score is the mean of each pass's own maximum. Passes peak on neighbouring
    anchors, so the averaged scores are scaled until the best box carries it.
    """
    batch = as_batch([picture]).to(next(networks[0].parameters()).device)
    rows, columns = batch.shape[2:]
    passes = []
    for network in networks:
        for is_mirrored in (False, True)[: 1 + both_flips]:
            logits, offsets, anchors = network(batch.flip(3) if is_mirrored else batch)
            if not (logits.isfinite().all() and offsets.isfinite().all()):
                raise UnusableImageError("the detector gave no finite score")
            scores, boxes = logits[0, :, MALIGNANT].sigmoid(), BOX_CODER.decode_single(offsets[0], anchors)
            if is_mirrored:
                order = mirrored_anchors(rows, columns).to(batch.device)
                x0, y0, x1, y1 = boxes[order].T
                scores, boxes = scores[order], torch.stack([columns - x1, y0, columns - x0, y1], dim=1)
            passes.append((scores, boxes))
    all_scores, all_boxes = (torch.stack(parts) for parts in zip(*passes, strict=True))
    scores, best = all_scores.mean(dim=0).topk(min(_CANDIDATE_ANCHORS, all_scores.shape[1]))
    scores = scores / scores[0].clamp(min=1e-30) * all_scores.amax(dim=1).mean()
    boxes = clip_boxes_to_image(all_boxes[:, best].mean(dim=0), picture.shape)
    kept = nms(boxes, scores, SAME_LESION_IOU)[:MAX_BOXES]
    return Boxes(boxes[kept].cpu(), scores[kept].cpu())
