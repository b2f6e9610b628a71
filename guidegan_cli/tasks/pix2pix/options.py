"""The options of translating with, and evaluating, a pix2pix model."""

from guidegan_cli.evaluation.options import ImageEvaluationOptions
from guidegan_cli.inference.options import TranslateOptions


class Pix2PixOptions(TranslateOptions):
    to: str | None = None


class Pix2PixEvaluationOptions(ImageEvaluationOptions):
    metric_names = ("psnr", "ssim", "l1", "fid", "lpips")
