"""Scoring pose transfer, beside returning the input unchanged."""

from guidegan_cli.data.splits import Split
from guidegan_cli.media.image_grid import GridCell, make_thumbnail
from guidegan_cli.media.images import composite_on_white, read_image
from guidegan_cli.media.keypoints import Keypoints
from guidegan_cli.media.skeleton import PoseFrame
from guidegan_cli.tasks.paired.evaluation import PairedEvaluationSample, PairedEvaluator
from guidegan_cli.tasks.pose.heatmaps import draw_skeleton
from guidegan_cli.tasks.pose.layouts import PosePair, find_pose_pairs
from guidegan_cli.tasks.pose.model import PoseModel
from guidegan_cli.tasks.pose.options import PoseOptions
from guidegan_cli.tasks.pose.predictor import PosePredictor


class PoseEvaluator(PairedEvaluator[PoseModel, PosePair]):
    baseline_names, file_label = ("input",), "pose"

    def find_examples(self, split: Split) -> list[PosePair]:
        return find_pose_pairs(self.options.data, split)

    def load_sample(self, example: PosePair) -> PairedEvaluationSample[PoseModel]:
        source, target = (composite_on_white(read_image(path)) for path in (example.source, example.target))
        person, ground_truth = make_thumbnail(source, self.image_size), make_thumbnail(target, self.image_size)
        guide = Keypoints(example.name, [PoseFrame(example.target.name, [example.target_joints])])
        skeleton = draw_skeleton(example.target_joints * ground_truth.width / target.width, ground_truth.size)
        return PairedEvaluationSample(
            input_cells=[GridCell(person, "input"), GridCell(skeleton, "pose")],
            predict=lambda model: next(PosePredictor(model, PoseOptions(frame=target.size)).predict(source, guide)),
            baseline_outputs={"input": person},
            ground_truth=ground_truth,
        )
