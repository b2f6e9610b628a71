"""File formats: images, depth maps, video, keypoints and point clouds. Nothing here imports torch."""
