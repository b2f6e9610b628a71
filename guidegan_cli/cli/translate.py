from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

import guidegan_cli
from guidegan_cli.cli import options
from guidegan_cli.cli.console import print_error, show_progress
from guidegan_cli.cli.options import DEPTH_GROUP, MODEL_HELP, STYLE_GROUP
from guidegan_cli.cli.output import run_command


def translate(
    inputs: Annotated[
        list[Path], Argument(metavar="INPUT...", help="Images, videos or depth maps, or directories.", readable=False)
    ],
    guide: options.Guides = None,
    model: Annotated[
        str | None,
        Option(
            "--model", metavar="MODEL", help=f"{MODEL_HELP} Default: monet; painting with --style; depth with --guide."
        ),
    ] = None,
    out: Annotated[
        Path | None,
        Option("--out", "-o", metavar="PATH", help="A directory, or a file for one input. Default: translated/."),
    ] = None,
    output_format: Annotated[
        str | None, Option("--format", metavar="png|jpg|webp", help="The file type of the outputs in a directory.")
    ] = None,
    skip_existing: Annotated[
        bool, Option("--skip-existing", help="Keep outputs that exist, to continue an interrupted batch.")
    ] = False,
    z_samples: Annotated[
        int | None,
        Option(
            "--z-samples",
            "-n",
            metavar="N",
            help="The number of styles per input. Default: one, or one per --style.",
            rich_help_panel=STYLE_GROUP,
        ),
    ] = None,
    style: options.Styles = None,
    style_weights: Annotated[
        str | None,
        Option(
            metavar="W,W,...",
            help="Blend the --style images into one output, as in 0.7,0.3.",
            rich_help_panel=STYLE_GROUP,
        ),
    ] = None,
    strength: options.Strength = None,
    keep_colors: options.KeepColors = None,
    seed: options.StyleSeed = None,
    to: options.TargetDomain = None,
    detail: Annotated[
        float | None,
        Option(
            metavar="X", help="Scale the working size: 2 halves a large photo's strokes.", rich_help_panel=STYLE_GROUP
        ),
    ] = None,
    quality: options.Quality = None,
    protocol: options.Protocol = None,
    invalid: Annotated[
        float | None,
        Option(
            metavar="VALUE", help="The value that marks holes. Default: a 16-bit maximum.", rich_help_panel=DEPTH_GROUP
        ),
    ] = None,
    relative: Annotated[
        bool | None, Option("--relative", help="Zero and negative values are valid.", rich_help_panel=DEPTH_GROUP)
    ] = None,
    keep_holes: Annotated[
        bool | None, Option("--keep-holes", help="Leave holes unfilled.", rich_help_panel=DEPTH_GROUP)
    ] = None,
    max_hole_size: Annotated[
        int | None,
        Option(
            metavar="PIXELS", help="Leave wider holes unfilled, such as skies and windows.", rich_help_panel=DEPTH_GROUP
        ),
    ] = None,
    confidence: Annotated[
        Path | None,
        Option(
            metavar="PATH",
            help="The sensor's confidence map, or a directory. Zero is a hole.",
            rich_help_panel=DEPTH_GROUP,
        ),
    ] = None,
    denoise: Annotated[
        bool | None, Option("--denoise", help="Correct the measured values too.", rich_help_panel=DEPTH_GROUP)
    ] = None,
    temporal: Annotated[
        bool | None,
        Option(
            "--temporal", help="Treat the inputs as one sequence, and filter it over time.", rich_help_panel=DEPTH_GROUP
        ),
    ] = None,
    stretch: Annotated[
        bool | None,
        Option(
            "--stretch", help="The depth shows the whole guide, at another aspect ratio.", rich_help_panel=DEPTH_GROUP
        ),
    ] = None,
    uncertainty: Annotated[
        bool | None,
        Option("--uncertainty", help="Also write each pixel's typical error.", rich_help_panel=DEPTH_GROUP),
    ] = None,
    preview: Annotated[
        bool | None, Option("--preview", help="Also write a false-color image.", rich_help_panel=DEPTH_GROUP)
    ] = None,
    ply: Annotated[
        str | None,
        Option(
            metavar="FOCAL|FILE",
            help="Also write a point cloud, given the guide's focal length in pixels, FX,FY,CX,CY, "
            "or a camera matrix file.",
            rich_help_panel=DEPTH_GROUP,
        ),
    ] = None,
    depth_scale: Annotated[
        float | None,
        Option(
            metavar="UNITS",
            help="Divide the point cloud by it: 1000 turns millimeters into meters.",
            rich_help_panel=DEPTH_GROUP,
        ),
    ] = None,
    keep_flying_pixels: Annotated[
        bool | None,
        Option("--keep-flying-pixels", help="Keep the points that lie between surfaces.", rich_help_panel=DEPTH_GROUP),
    ] = None,
    person: options.Person = None,
    pose: options.Poses = None,
    frame: options.Frame = None,
    at: options.Placements = None,
    device: options.Device = None,
    as_json: options.AsJson = False,
    debug: options.Debug = False,
) -> None:
    """Translate images in random or given styles, or by a guide: upsample depth, pose a person, texture a sketch.

    Example: guidegan translate photo.jpg --z-samples 8

    Example: guidegan translate depth.png --guide photo.jpg

    Example: guidegan translate person.jpg --guide pose.json --model runs/my-people
    """
    keywords: dict[str, Any] = {"z_samples": z_samples, "style": style, "seed": seed, "to": to, "detail": detail}
    keywords |= {"style_weights": style_weights, "strength": strength, "keep_colors": keep_colors}
    keywords |= {"guide": guide, "person": person, "pose": pose, "frame": frame, "at": at}
    keywords |= {"quality": quality, "protocol": protocol, "invalid": invalid, "relative": relative}
    keywords |= {"keep_holes": keep_holes, "max_hole_size": max_hole_size, "confidence": confidence}
    keywords |= {"denoise": denoise, "temporal": temporal, "stretch": stretch, "uncertainty": uncertainty}
    keywords |= {"preview": preview, "ply": ply, "depth_scale": depth_scale, "keep_flying_pixels": keep_flying_pixels}
    with run_command(as_json, debug) as printer:
        from guidegan_cli.api.models import select_model

        translator = guidegan_cli.load(select_model(model, keywords), device)
        with show_progress() as progress:
            results = translator.translate_files(
                inputs,
                out,
                format=output_format,
                skip_existing=skip_existing,
                progress=progress,
                on_result=lambda result: print_error(result.error) if result.error else None,
                **keywords,
            )
        printer.print_file_results(results, **results[0].details)
