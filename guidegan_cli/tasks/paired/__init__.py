"""What the tasks that learn from input, guide and ground-truth images share: pose and texture transfer."""
