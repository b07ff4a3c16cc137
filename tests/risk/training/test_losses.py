import math
from datetime import date

import numpy as np
import pytest
import torch

from mammocast.cohort.risk_factors import RiskFactors
from mammocast.cohort.splits import Split
from mammocast.datasets.followed import FollowedExam
from mammocast.exams.exam import Exam, Identity, Image, Kind, Laterality, View
from mammocast.risk.network import NO_EXAM, Aggregator, Context
from mammocast.risk.training.batches import Batches, stored_features
from mammocast.risk.training.examples import Examples
from mammocast.risk.training.losses import Discriminator, RiskLoss
from mammocast.risk.training.presets import PRESETS

SMALL = PRESETS["small"]
FACTORS = ("density", "family_history")
ARCHITECTURE = SMALL.architecture.model_copy(update={"width": 8, "risk_factors": FACTORS, "max_priors": 1})
# Years to cancer, years followed, device, risk factors.
ROWS = [
    (1.5, 1.5, "A", RiskFactors(density=2, history={"family_history": False})),
    (math.nan, 3.2, "B", RiskFactors(density=4)),
    (math.nan, 9, "C", None),
    (7, 7, "", None),
]


@pytest.fixture
def batch():
    exams, views = [], []
    for at, (to_cancer, followed, device, factors) in enumerate(ROWS):
        identity = Identity("P", str(at), exam_date=date(2010 + at, 1, 1))
        views.append(
            (Image(None, identity, Laterality.LEFT, View.CC, Kind.DIGITAL, 1, 1, device=device),) * 4
        )
        exams.append(FollowedExam(Exam(identity, views[-1]), to_cancer, followed, factors, Split.TRAIN))
    features = torch.arange(4.0)[:, None, None] + torch.linspace(0, 0.5, 24).reshape(4, 6)
    examples = Examples(exams, views, FACTORS, 1)
    batches = Batches(
        examples, stored_features(features), SMALL.aggregator, with_priors=True, is_hybrid=False
    )
    return batches.draw(np.random.default_rng(0), 400)


def head(**changes):
    torch.manual_seed(0)
    network = Aggregator(6, ARCHITECTURE.model_copy(update=changes), 0)
    for layer in (network.hazard.base, network.hazard.yearly):  # they start blind to the exam
        layer.reset_parameters()
    return network


def test_a_batch_is_balanced_and_only_known_years_factors_and_devices_count(batch):
    rows = batch.inputs[:, 0, 0, 0].long()
    assert (rows == 0).float().mean() == pytest.approx(0.5, abs=0.06)
    first = [rows.tolist().index(row) for row in range(4)]
    assert batch.targets[first].tolist() == [[0, 1, 1, 1, 1], *[[0] * 5] * 3]
    assert (batch.year_weights[first] > 0).sum(dim=1).tolist() == [2, 3, 5, 5]
    assert (batch.factor_weights[first] > 0).int().tolist() == [[1, 1], [1, 0], [0, 0], [0, 0]]
    assert batch.factor_weights.sum(dim=0).tolist() == pytest.approx([0.5, 0.5])
    assert (batch.device_weights[first, 0] > 0).tolist() == [True, True, True, False]
    assert 0.3 < batch.is_given[rows == 0].float().mean() < 0.7
    assert not batch.is_given[rows > 1].any()
    has_prior = batch.years_ago[:, 1] != NO_EXAM
    assert (batch.inputs[has_prior, 1, 0, 0].long() == rows[has_prior] - 1).all()
    assert 0.8 < has_prior[rows > 0].float().mean() < 1


def test_the_survival_loss_is_the_mean_over_known_years(batch):
    network = head()
    risks = network(batch.inputs, batch.context).logits.sigmoid()
    likelihoods = torch.where(batch.targets == 1, risks, 1 - risks)[batch.year_weights > 0]
    loss = RiskLoss(None, network, None, SMALL.aggregator)(batch)["survival"]
    assert loss.item() == pytest.approx(-likelihoods.log().mean().item(), rel=1e-5)


def test_the_losses_of_pieces_add_up_to_the_batchs(batch):
    loss = RiskLoss(None, head(), Discriminator(8, 3).eval(), SMALL.aggregator)
    for name, whole in loss(batch).items():
        assert sum(loss(piece)[name] for piece in batch.pieces(7)).item() == pytest.approx(
            whole.item(), rel=1e-4
        )


@pytest.mark.parametrize("is_discriminators_turn", [True, False])
def test_each_side_of_the_adversary_trains_alone_and_against_the_other(batch, is_discriminators_turn):
    loss = RiskLoss(None, head(), Discriminator(8, 3), SMALL.aggregator)
    losses = loss(batch, is_discriminators_turn)
    sum(losses.values()).backward()
    trained = {name.split(".")[0] for name, one in loss.named_parameters() if one.grad is not None}
    assert trained == ({"discriminator"} if is_discriminators_turn else {"head"})
    assert losses["discriminator"] > 0 if is_discriminators_turn else losses["device"] < 0


@pytest.mark.parametrize("layers", [0, 1])
@pytest.mark.parametrize("pooling", ["attention", "max", "mean"])
def test_padding_plays_no_part_but_a_prior_does(layers, pooling):
    network, features = head(layers=layers, pooling=pooling).eval(), torch.randn(1, 2, 4, 6)

    def outputs(*years_ago):
        context = Context(torch.tensor([years_ago]), torch.zeros(1, 5), torch.zeros(1, 2, dtype=bool))
        return network(features[:, : len(years_ago)], context)

    torch.testing.assert_close(outputs(0, NO_EXAM).logits, outputs(0).logits)
    assert not torch.allclose(outputs(0, 1).logits, outputs(0).logits)
    assert not torch.allclose(outputs(0, 1).logits, outputs(0, 2).logits)
    assert outputs(0, 1).view_weights.sum().item() == pytest.approx(1)
    assert (outputs(0, 1).logits.diff() >= 0).all()
