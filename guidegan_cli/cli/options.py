"""Options that several commands share. An option that is not given is None, which selects the API's default."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

MODEL_HELP = "A built-in name, a run directory, a .safetensors file or hf://OWNER/NAME."
STYLE_GROUP = "Style models (miso: unpaired translation)"
DEPTH_GROUP, POSE_GROUP, TEXTURE_GROUP = "Depth models", "Pose models", "Texture models"
GENERAL_GROUP = "General"

Task = Annotated[str, Argument(metavar="TASK", help="One of the tasks below.", show_default=False)]
ModelName = Annotated[str, Option("--model", metavar="MODEL", help=MODEL_HELP)]
Guides = Annotated[
    list[Path] | None,
    Option(
        metavar="PATH",
        help="A photo for depth; keypoints, a photo or a video for pose; a patch for texture. Or a directory of them, "
        "named as the inputs are. May be repeated.",
    ),
]

StyleSeed = Annotated[
    int | None, Option(metavar="N", help="The seed of the random styles. Default: 0.", rich_help_panel=STYLE_GROUP)
]
Styles = Annotated[
    list[Path] | None,
    Option(
        "--style",
        metavar="IMAGE",
        help="Use this image's style, or an earlier output's exact style. May be repeated.",
        rich_help_panel=STYLE_GROUP,
    ),
]
Strength = Annotated[
    float | None,
    Option(metavar="0..1", help="The amount of style: 0 is the input. Default: 1.", rich_help_panel=STYLE_GROUP),
]
KeepColors = Annotated[
    bool | None,
    Option("--keep-colors", help="Keep the input's colors, with the style's texture.", rich_help_panel=STYLE_GROUP),
]
TargetDomain = Annotated[
    str | None,
    Option("--to", metavar="DOMAIN", help="The target domain: its name, a or b.", rich_help_panel=STYLE_GROUP),
]
Quality = Annotated[
    str | None,
    Option(
        metavar="fast|best", help="best takes 4 times as long, for slightly less error.", rich_help_panel=DEPTH_GROUP
    ),
]
Protocol = Annotated[
    str | None,
    Option(
        metavar="NAME",
        help="How a benchmark downsamples depth: bicubic, corner or centre.",
        rich_help_panel=DEPTH_GROUP,
    ),
]
Person = Annotated[
    int | None,
    Option(metavar="N", help="Which of several people to use. 1 is the leftmost.", rich_help_panel=POSE_GROUP),
]
Poses = Annotated[
    list[str] | None,
    Option(metavar="NAME", help="Which image's pose to use, of many. May be repeated.", rich_help_panel=POSE_GROUP),
]
Frame = Annotated[
    str | None,
    Option(metavar="WxH", help="The size of the image that the keypoints refer to.", rich_help_panel=POSE_GROUP),
]
Placements = Annotated[
    list[str] | None,
    Option(
        metavar="X,Y,SIZE",
        help="A patch's center and width. If repeated, all patches go into one result.",
        rich_help_panel=TEXTURE_GROUP,
    ),
]

Steps = Annotated[int | None, Option(metavar="N", help="Stop after this many steps.")]
Epochs = Annotated[int | None, Option(metavar="N", help="Stop after this many passes over the data.")]
Overrides = Annotated[
    list[str] | None, Option("--set", metavar="KEY=VALUE", help="Set any configuration key. May be repeated.")
]

Device = Annotated[
    str | None,
    Option(
        metavar="NAME", help="cpu, cuda, cuda:N or mps. Default: the fastest present.", rich_help_panel=GENERAL_GROUP
    ),
]
AsJson = Annotated[bool, Option("--json", help="Print the result as one JSON object.", rich_help_panel=GENERAL_GROUP)]
Debug = Annotated[bool, Option("--debug", help="Show an error's traceback.", rich_help_panel=GENERAL_GROUP)]
