"""Data sets, benchmarks and reports."""

from snaphdr.evaluation.benchmark import evaluate
from snaphdr.evaluation.report import write_report
from snaphdr.evaluation.results import Results, Row
from snaphdr.evaluation.scenes import load_scene, scene_paths

__all__ = ["Results", "Row", "evaluate", "load_scene", "scene_paths", "write_report"]
