"""Renaming the tensors of older model files and training states to the current format.

No migration changes the order in which a module registers its parameters, so optimizer state keeps its indices.
"""

import re

# By source format: (pattern, replacement) pairs that are applied in order to give the next format's key.
KEY_RENAMES: dict[int, list[tuple[str, str]]] = {
    1: [
        (rf"(?<=upsampler\.network\.){old}(?=\.)", new)
        for old, new in [
            (r"((?:input|guide)_layers\.[1-3])", r"\1.1"),
            (r"last", "exchanges.3.of_input"),
            *((rf"decoder\.{index}", f"trunk.{index + 1}") for index in range(9)),
            (r"decoder\.9", "input_decoder.0"),
            (r"decoder\.12", "input_decoder.1.1"),
            (r"decoder\.15", "input_decoder.2.1"),
            (r"decoder\.18", "head.1"),
            (r"(levels\.\d)\.depth", r"\1.input"),
            (r"(levels|guide_halvings|doublings)", r"ladder.\1"),
            (r"depth_halvings", "ladder.input_halvings"),
        ]
    ],
    2: [
        (r"^average/", "ema/"),
        (r"_optimiser/", "_optimizer/"),
        *(
            (rf"(?<![^./]){old}(?![^./])", new)  # a whole component of the key
            for old, new in {
                "velocity": "momentum_buffer",
                # MISO
                "bank": "style_bank",
                "tint": "color_affine",
                "pigments": "modulated_to_rgb",
                "finish": "output_conv",
                "grain": "residual_conv",
                "first": "conv1",
                "second": "conv2",
                "traits": "feature_pcas",
                # bFT
                "ladder": "unet",
                "doublings": "upsamples",
                "input_halvings": "input_downsamples",
                "guide_halvings": "guide_downsamples",
                "exchange": "bft",
                "exchanges": "bft_layers",
                "decoder_exchanges": "decoder_bft_layers",
                "of_input": "input_transform",
                "of_guide": "guide_transform",
                "transformation": "decoder_transform",
                "mix": "conv",
                # depth
                "shapes": "step_shape",
                "heights": "step_height",
                "direct": "shortcut",
                # pose
                "framing": "pose_box_range",
                "lookup": "decoder_transform",
                "picks": "attention_logits",
                "shares": "palette_weights",
                # texture
                "maps": "output_conv",
            }.items()
        ),
    ],
}


def migrate_key(key: str, format_version: int) -> str:
    """Return the current name of a tensor that a file of `format_version` stores under `key`."""
    for source_version, renames in KEY_RENAMES.items():
        if source_version >= format_version:
            for pattern, replacement in renames:
                key = re.sub(pattern, replacement, key)
    return key
