"""Data sets, benchmarks and reports."""

from snaphdr.evaluation.scenes import load_scene, scene_paths

__all__ = ["load_scene", "scene_paths"]
