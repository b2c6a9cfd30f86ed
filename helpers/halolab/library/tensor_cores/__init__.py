"""The implicit matrix product on tensor cores: its kernels, tilings, costs and launches."""
