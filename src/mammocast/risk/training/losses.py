"""Mirai's objective: survival, plus risk factors, less what a discriminator learns of the device."""

from typing import Self

import torch
from torch import Tensor, nn
from torch.nn.functional import binary_cross_entropy_with_logits, cross_entropy

from mammocast.nn.resnet import ResNet
from mammocast.risk.network import NO_EXAM, RiskHead, RiskOutputs, encoded
from mammocast.risk.training.batches import Batch
from mammocast.risk.training.presets import RiskSchedule
from mammocast.stats.risk_labels import HORIZON_YEARS


class Discriminator(nn.Sequential):
    """Names a view's device. It is told the risk too, so that real differences in risk may stay."""

    def __init__(self, width: int, devices: int) -> None:
        super().__init__(
            *(nn.Linear(width + HORIZON_YEARS, width), nn.BatchNorm1d(width), nn.ReLU()),
            *(nn.Linear(width, width), nn.BatchNorm1d(width), nn.ReLU()),
            nn.Linear(width, devices),
        )

    def loss(self, outputs: RiskOutputs, batch: Batch) -> Tensor:
        views = outputs.view_vectors
        logits = outputs.logits.detach()[:, None].expand(-1, views.shape[1], -1)
        guesses = self(torch.cat([views, logits], dim=-1).flatten(0, 1))
        return (
            cross_entropy(guesses, batch.devices.flatten(), reduction="none") @ batch.device_weights.flatten()
        )


class RiskLoss(nn.Module):
    """The loss that trains a risk model.

    Without an encoder, a batch holds features. `keeps_statistics` freezes the encoder's batch norms.
    """

    def __init__(
        self,
        encoder: ResNet | None,
        head: RiskHead,
        discriminator: Discriminator | None,
        schedule: RiskSchedule,
        *,
        keeps_statistics: bool = False,
    ) -> None:
        super().__init__()
        self.encoder, self.head, self.discriminator = encoder, head, discriminator
        self._schedule, self._keeps_statistics = schedule, keeps_statistics

    def train(self, mode: bool = True) -> Self:
        super().train(mode)
        if self.encoder and self._keeps_statistics:
            self.encoder.eval()
        return self

    def forward(self, batch: Batch, is_discriminators_turn: bool = False) -> dict[str, Tensor]:
        """Each side's turn leaves the other without gradients, so one Adam acts as two."""
        with torch.set_grad_enabled(not is_discriminators_turn):
            outputs = self.head(self._features(batch), batch.context)
        if self.discriminator:
            self.discriminator.requires_grad_(is_discriminators_turn)
            device = self.discriminator.loss(outputs, batch)
            self.discriminator.requires_grad_(True)
            if is_discriminators_turn:
                return {"discriminator": device}
        losses = {
            "survival": binary_cross_entropy_with_logits(
                outputs.logits, batch.targets, batch.year_weights, reduction="sum"
            ),
            "risk_factors": self._schedule.risk_factor_weight * self._factor_loss(outputs, batch),
        }
        return (
            losses | {"device": -self._schedule.adversary_weight * device} if self.discriminator else losses
        )

    def _features(self, batch: Batch) -> Tensor:
        if not self.encoder:
            return batch.inputs
        visits = [encoded(self.encoder, batch.inputs[:, 0].flatten(0, 1))]
        with torch.no_grad():  # priors would multiply the memory
            for visit in range(1, batch.inputs.shape[1]):
                is_needed = (batch.years_ago[:, visit] != NO_EXAM).any()
                pictures = batch.inputs[:, visit].flatten(0, 1)
                visits.append(encoded(self.encoder, pictures) if is_needed else visits[0].detach())
        return torch.stack([one.unflatten(0, (len(batch.inputs), -1)) for one in visits], dim=1)

    def _factor_loss(self, outputs: RiskOutputs, batch: Batch) -> Tensor:
        total, start = outputs.logits.new_zeros(()), 0
        for at, logits in enumerate(self.head.factor_logits(outputs.exam_vectors).values()):
            block = batch.factors[:, start : (start := start + logits.shape[1])]
            loss = cross_entropy if logits.shape[1] > 1 else binary_cross_entropy_with_logits
            total = total + loss(logits, block, reduction="none").flatten() @ batch.factor_weights[:, at]
        return total
