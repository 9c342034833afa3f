"""From a mosaic and its sensor to irradiance."""

from snaphdr.methods.method import Method, reconstruct
from snaphdr.methods.steps import PaperSteps, paper_steps

__all__ = ["Method", "PaperSteps", "paper_steps", "reconstruct"]
