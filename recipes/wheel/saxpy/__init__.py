"""a * x + y, on the GPU."""
from ._native import nvcc_version, saxpy

__all__ = ["nvcc_version", "saxpy"]
