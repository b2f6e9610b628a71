"""The defaults of `fast`, which depend on its generator and its objective, and those on the other settings."""

from guidegan_cli.checkpoints.header import read_header
from guidegan_cli.checkpoints.resolution import resolve_model_path
from guidegan_cli.config.base import RawConfig
from guidegan_cli.config.overrides import flatten_config, merge_configs

REFERENCE_DEFAULTS: RawConfig = {  # of the objectives `cycle` and `perceptual`
    "optimiser": {"lr": 0.001, "muon_lr": 0.004},
    "data": {"max_zoom": 1.15},
    "lambdas": {"cycle": 2},
    "matching": {"palette": 4, "texture": 1},
    "shares": {"encoded": 0.5, "prior": 0.5, "cycled": 0.5},
    "cycle_block": 2,
}
SEMANTIC_DEFAULTS: RawConfig = {
    "optimiser": {"lr": 0.002, "muon_lr": 0.005, "muon_momentum": 0.9, "average_share": 0.08},
    "data": {"max_zoom": 2},
    "network": {"max_scale": 2},
    "lambdas": {"info": 0.025},
    "matching": {"frechet": 8, "preservation": 6, "structure": 2},
    "shares": {"reverse": 0.2},
}
PAINTING_DEFAULTS: RawConfig = {  # under the objective `distribution`
    "optimiser": {"lr": 0.0015, "muon_lr": 0.004, "muon_momentum": 0.9, "average_share": 0.08},
    "data": {"max_zoom": 2.5, "max_brightness_gain": 1.6},
    "network": {"max_scale": 4},
    "lambdas": {"info": 0.002},
    "matching": {"frechet": 8, "outline": 0.5, "detail": 2, "exposure": 8, "palette": 1.5, "hue": 1, "calm": 5},
    "shares": {"reverse": 0.15},
}
# The distribution objective would ignore these.
CYCLE_KEYS = {
    *("cycle_block", "drop_flattest", "traits", "matching.traits"),
    *(f"lambdas.{key}" for key in ("cycle", "kl", "lat")),
    *(f"shares.{key}" for key in ("encoded", "prior", "cycled")),
    *(f"network.{key}" for key in ("noisy_levels", "brush", "own_colour", "own_shadows", "damp_echoes")),
}
INHERITED_NETWORK_KEYS = ("generator", "width", "style_dim")


def get_recipe_defaults(raw_config: RawConfig) -> RawConfig:
    """Select the generator and the objective that the given settings need, and return their defaults."""
    inherited = _read_initial_network(raw_config.get("init"))
    values = dict(flatten_config(merge_configs(inherited, raw_config)))
    needs_cycle = (
        values.get("backbone") == "none"
        or values.get("style_loss", "milo") != "milo"
        or values.get("network.generator") == "color"
        or not values.keys().isdisjoint(CYCLE_KEYS)
    )
    objective = values.get("objective", "cycle" if needs_cycle else "distribution")
    implied = "semantic" if objective == "distribution" else "color" if objective == "cycle" else "painting"
    generator = values.get("network.generator", implied)
    distribution_defaults = PAINTING_DEFAULTS if generator == "painting" else SEMANTIC_DEFAULTS
    defaults = distribution_defaults if objective == "distribution" else REFERENCE_DEFAULTS
    return merge_configs(defaults, {"objective": objective, "network": {"generator": generator}}, inherited)


def _read_initial_network(init: object) -> RawConfig:
    """Return the settings that the networks must have for the weights of `init` to fit."""
    header = read_header(resolve_model_path(init)) if init and isinstance(init, str) else {}
    if header.get("task") != "miso":
        return {}
    network = {"generator": "color"} | header["spec"]["network"]
    return {"network": {key: network[key] for key in INHERITED_NETWORK_KEYS}}
