"""From Mirai's saved modules to our network's weights. Whatever does not fit is refused."""

from typing import Any

import torch
from torch import Tensor

from mammocast.cohort.risk_factors import RELATIVES
from mammocast.models.checkpoint import Checkpoint, MisfitError, submodules
from mammocast.models.inert_pickle import attribute, class_name
from mammocast.nn.conversion import TakenTensors, require_fit
from mammocast.nn.resnet import ResNet
from mammocast.risk.factors import FACTOR_WIDTHS
from mammocast.risk.model import empty_network
from mammocast.risk.settings import Architecture, Pooling
from mammocast.stats.risk_labels import HORIZON_YEARS

_THEIR_RELATIVES = ("mom", "m_aunt", "p_aunt", "m_grandmother", "p_grantmother", "sister")
OUR_FACTOR_NAMES = {name: name for name in FACTOR_WIDTHS} | {
    "binary_family_history": "family_history",
    "binary_biopsy_benign": "biopsy_hyperplasia",
    "binary_biopsy_LCIS": "biopsy_lcis",
    "binary_biopsy_atypical_hyperplasia": "biopsy_atypical_hyperplasia",
    "prior_hist": "prior_breast_cancer",
    "hrt_years_ago_stopped": "hrt_years_since_stopping",
    **{
        f"{theirs}_{initials}_cancer_history": f"{ours}_{organ}_cancer"
        for theirs, ours in zip(_THEIR_RELATIVES, RELATIVES, strict=True)
        for initials, organ in (("bc", "breast"), ("oc", "ovarian"))
    },
}
_POOLINGS: dict[str, Pooling] = {
    "Simple_AttentionPool": "attention",
    "GlobalMaxPool": "max",
    "GlobalAvgPool": "mean",
}
_UNSUPPORTED_SWITCHES = ("pred_both_sides", "make_probs_indep", "deep_risk_factor_pool")
_LAYER_PARTS = {
    "self_attn.out_proj": "multihead_attention.aggregate_fc",
    "linear1": "fc1",
    "linear2": "fc2",
    "norm1": "layernorm_attn",
    "norm2": "layernorm_fc",
}
_UNUSED_IN_ENCODER = ("pool.", "fc.", "prob_of_failure_layer.")
_UNUSED_IN_AGGREGATOR = ("kept_images_vec", "pred_masked_img_fc.", "fc.")


def convert_encoder(checkpoint: Checkpoint) -> dict[str, Tensor]:
    module = _find(checkpoint.root, "downsampler", "image encoder")
    if _pooling(module) != "max":
        raise MisfitError("its encoder does not end in a global maximum")
    tensors = TakenTensors(
        {_torchvision_name(name): array for name, array in checkpoint.tensors(module).items()}
    )
    with torch.device("meta"):
        encoder = ResNet(18)
    weights = encoder.weights_from_torchvision(tensors)
    tensors.require_only(_UNUSED_IN_ENCODER)
    require_fit(weights, encoder)
    return {f"encoder.{name}": tensor for name, tensor in weights.items()}


def convert_aggregator(checkpoint: Checkpoint) -> tuple[Architecture, dict[str, Tensor]]:
    module = _find(checkpoint.root, "projection_layer", "transformer")
    architecture = _read_architecture(module)
    tensors = TakenTensors(checkpoint.tensors(module))
    linears = {
        "conditioning.projection": "projection_layer",
        "conditioning.scale": "transformer.embed_scale_fc",
        "conditioning.shift": "transformer.embed_add_fc",
        "hazard.base": "prob_of_failure_layer.base_hazard_fc",
        "hazard.yearly": "prob_of_failure_layer.hazard_fc",
    }
    if architecture.pooling == "attention":
        linears["view_attention"] = "pool.internal_pool.attention_fc"
    for key in _setting(module, "risk_factor_keys"):
        linears[f"factor_heads.{OUR_FACTOR_NAMES[key]}_head"] = f"pool.{key}_fc"

    weights = {
        f"conditioning.{what}s": tensors[f"transformer.{what}_embed.weight"]
        for what in ("view", "time", "side")
    }
    for index in range(architecture.layers):
        ours, theirs = f"layers.{index}", f"transformer.transformer_layer_{index}"
        linears |= {f"{ours}.{our_part}": f"{theirs}.{part}" for our_part, part in _LAYER_PARTS.items()}
        for kind in ("weight", "bias"):
            parts = [
                tensors[f"{theirs}.multihead_attention.{part}.{kind}"] for part in ("query", "key", "value")
            ]
            weights[f"{ours}.self_attn.in_proj_{kind}"] = torch.cat(parts)
    for kind in ("weight", "bias"):
        weights |= {f"{ours}.{kind}": tensors[f"{theirs}.{kind}"] for ours, theirs in linears.items()}

    if not torch.equal(
        tensors["prob_of_failure_layer.upper_triagular_mask"], torch.ones(HORIZON_YEARS, HORIZON_YEARS).triu()
    ):
        raise MisfitError(f"its hazard mask is not a running sum over {HORIZON_YEARS} years")
    if tensors["mask_embedding.weight"][1].any():
        raise MisfitError("it adds a mask embedding to views that are not masked")
    tensors.require_only(_UNUSED_IN_AGGREGATOR)
    require_fit(weights, empty_network(architecture).aggregator)
    return architecture, {f"aggregator.{name}": tensor for name, tensor in weights.items()}


def _find(root: Any, child: str, role: str) -> Any:
    """Look through whatever wraps the module: a dictionary, DataParallel, a fine-tuned whole."""
    top = root.get("model") if isinstance(root, dict) else root
    for _, module in submodules(top):
        if child in attribute(module, "_modules", {}):
            return module
    raise MisfitError(f"it holds no {role}; the order is encoder, transformer, calibrator")


def _torchvision_name(name: str) -> str:
    return name.replace("_", ".", 1) if name.startswith("layer") else name.removeprefix("downsampler.")


def _setting(module: Any, name: str) -> Any:
    if (value := attribute(attribute(module, "args"), name)) is None:
        raise MisfitError(f"it does not state its setting {name}")
    return value


def _pooling(module: Any) -> Pooling:
    children = dict(submodules(module))
    name = class_name(children.get("pool.internal_pool.", children.get("pool.")))
    if name not in _POOLINGS:
        raise MisfitError(f"its pooling is none of {', '.join(_POOLINGS)}")
    return _POOLINGS[name]


def _read_architecture(module: Any) -> Architecture:
    settings = attribute(module, "args")
    for switch in _UNSUPPORTED_SWITCHES:
        if attribute(settings, switch):
            raise MisfitError(f"it was trained with {switch}, which is not supported")
    if (
        attribute(settings, "use_pred_risk_factors_at_test") is False
        and attribute(settings, "mask_prob") == 0
    ):
        raise MisfitError("it was never trained to work without risk factors")
    if attribute(settings, "num_images", 4) != 4:
        raise MisfitError("it was not trained on four views")
    keys = _setting(module, "risk_factor_keys")
    if not set(keys) <= set(OUR_FACTOR_NAMES):
        raise MisfitError("it takes a risk factor that is not one of Mirai's 34")

    architecture = Architecture(
        width=_setting(module, "transfomer_hidden_dim"),
        heads=_setting(module, "num_heads"),
        layers=_setting(module, "num_layers"),
        pooling=_pooling(module),
        risk_factors=tuple(OUR_FACTOR_NAMES[key] for key in keys),
    )
    # No shape tells the number of heads, and a wrong one would give plausible risks.
    for prefix, child in submodules(module):
        head_width = attribute(child, "dim_per_head", 0)
        if prefix.endswith("multihead_attention.") and head_width * architecture.heads != architecture.width:
            raise MisfitError(f"it states {architecture.heads} heads, but each is {head_width} wide")
    return architecture
