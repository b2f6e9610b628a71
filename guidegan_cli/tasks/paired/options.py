"""The evaluation options that pose and texture transfer share."""

from guidegan_cli.evaluation.options import ImageEvaluationOptions


class PairedEvaluationOptions(ImageEvaluationOptions):
    metric_names = ("ssim", "l1", "is", "fid", "lpips")
