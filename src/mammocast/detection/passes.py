"""One network's pass over a batch: every anchor's score at once, and boxes only where they are asked for."""

import torch
from torch import Tensor

from mammocast.detection.network import ANCHORS_A_CELL, BOX_CODER, RetinaNet, score_logits
from mammocast.exams.errors import UnusableImageError
from mammocast.models.codes import RefusalCode
from mammocast.nn.inference.engine import Engine, Maps, dense


class Pass:
    """A network's output for a batch. `scores` holds a malignancy score for each picture and anchor."""

    @torch.inference_mode()
    def __init__(self, network: RetinaNet, batch: Tensor, engine: Engine) -> None:
        compact, head = engine.compactor(batch), network.head.classification_head

        def logits_and_levels(pictures: Maps) -> list[Maps]:
            # An EfficientNet's stages come back as tensors, from their layer norm.
            levels = network.levels([*map(compact, network.backbone(pictures)[1:])])
            logits = [_by_anchor(head.cls_logits(head.conv(maps))) for maps in levels]
            return [torch.cat(logits, dim=1), *levels]

        self._network = network
        logits, *self._levels = engine.run(logits_and_levels, batch)
        self.scores = score_logits(_finite(logits), network.is_factorised).sigmoid()

    @torch.inference_mode()
    def boxes(self, anchors: Tensor) -> Tensor:
        """Regress the boxes of some anchors, whose numbers are given for each picture."""
        head, sizes = self._network.head.regression_head, [maps.shape[2:] for maps in self._levels]
        is_wanted = torch.zeros(self.scores.shape[1] // ANCHORS_A_CELL, dtype=torch.bool)
        is_wanted[anchors.cpu().ravel() // ANCHORS_A_CELL] = True
        offsets = []
        for maps, wanted in zip(self._levels, is_wanted.split([size.numel() for size in sizes]), strict=True):
            if not wanted.any():
                offsets.append(self.scores.new_zeros(len(anchors), len(wanted) * ANCHORS_A_CELL, 4))
                continue
            if not isinstance(maps, Tensor):  # each 3 x 3 layer looks one cell further
                maps = maps.only_near(wanted.reshape(maps.shape[2:]).numpy(), len(head.conv) + 1)
            offsets.append(_by_anchor(head.bbox_reg(head.conv(maps))))
        chosen = _finite(torch.cat(offsets, dim=1).take_along_dim(anchors[..., None], dim=1))
        starts = self._network.anchors(sizes, anchors.device)[anchors]
        return BOX_CODER.decode_single(chosen.flatten(0, 1), starts.flatten(0, 1)).reshape(starts.shape)


def _by_anchor(maps: Maps) -> Tensor:
    """Reshape maps to (picture, anchor, value), with the anchors in the order of `RetinaNet.forward`."""
    values = dense(maps).float()
    return values.permute(0, 2, 3, 1).reshape(len(values), -1, values.shape[1] // ANCHORS_A_CELL)


def _finite(values: Tensor) -> Tensor:
    if not values.isfinite().all():
        raise UnusableImageError(RefusalCode.NOT_FINITE, "the detector gave no finite score")
    return values
