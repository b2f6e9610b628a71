"""Start-up, and eight styles of one image."""

from pathlib import Path

import torch

import guidegan_cli
from benchmarks.timing import BenchmarkContext, format_speedup, make_photo, measure_best, measure_python, print_result
from guidegan_cli.inference.translator import Translator
from guidegan_cli.tasks.miso.networks.paper import PaperGenerator

STYLE_COUNT = 8


def translate_file(translator: Translator, source: Path) -> None:
    (outcome,) = translator.translate_files([source], out=source.with_name("out"), z_samples=STYLE_COUNT)
    assert not outcome.error


@torch.no_grad()
def run_benchmarks(context: BenchmarkContext) -> None:
    importing = print_result("import torch", measure_python(5, "-c", "import torch"))
    small = context.save_image(make_photo((256, 256)), "small.png")
    commands = {
        "--help": measure_python(5, "-m", "guidegan_cli", "--help"),
        "presets": measure_python(5, "-m", "guidegan_cli", "presets"),
        "a wrong option": measure_python(5, "-m", "guidegan_cli", "translate", small, "--z-samples", 0, status=2),
        "a wrong setting": measure_python(5, "-m", "guidegan_cli", "train", "miso", "--set", "sedd=1", status=2),
        "translate, 256×256": context.measure_command(5, "translate", small, "--z-samples", STYLE_COUNT),
    }
    for name, cost in commands.items():
        print_result(f"command: {name}", cost, f"{cost.seconds / importing.seconds:.2f} of import torch")

    monet, image = guidegan_cli.load("monet", context.device), torch.rand(1, 3, 256, 256, device=context.device)
    fast, paper = monet.model.a.generator, PaperGenerator(7).to(context.device)
    baseline = measure_best(2, paper, image.expand(STYLE_COUNT, -1, -1, -1), image.new_ones(STYLE_COUNT, 7))
    print_result("paper's generator alone, 256×256", baseline)
    styles = image.new_ones(STYLE_COUNT, monet.model.spec.network.style_dim)
    for name, cost in {
        "generator alone": measure_best(10, lambda: fast.decode(fast.encode(image), styles)),
        "API": measure_best(10, monet.translate, small, z_samples=STYLE_COUNT),
        "file to files": measure_best(10, translate_file, monet, small),
    }.items():
        print_result(f"{name}, 256×256", cost, format_speedup(cost, baseline))
    for size in [(1920, 1080), (6000, 4000)]:
        source, name = context.save_image(make_photo(size), "large.jpg"), "{}×{}".format(*size)
        print_result(f"API, {name}", measure_best(2, monet.translate, source, z_samples=STYLE_COUNT))
        print_result(f"command, {name}", context.measure_command(1, "translate", source, "--z-samples", STYLE_COUNT))
    painting = guidegan_cli.load("painting", context.device)
    reference = context.save_image(make_photo((800, 600)), "reference.jpg")
    for size in [(256, 256), (1920, 1080), (6000, 4000)]:
        source, name = (
            context.save_image(make_photo(size), "input.jpg"),
            "painting, {}×{}".format(*size),
        )
        print_result(f"API, {name}", measure_best(3, painting.translate, source, style=reference))
        print_result(f"command, {name}", context.measure_command(1, "translate", source, "--style", reference))
    print_result("command: interpolate", context.measure_command(2, "interpolate"))
