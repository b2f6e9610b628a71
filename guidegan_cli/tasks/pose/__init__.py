"""Pose transfer: a person is rendered in the pose that keypoints give."""
