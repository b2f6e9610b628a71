"""The default objective of `fast`, which matches the target domain's distribution of backbone features."""
