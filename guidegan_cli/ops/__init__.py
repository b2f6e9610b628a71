"""Tensor operations that several tasks share. All of them can be traced by `torch.export`."""
