"""Scores of an estimate against the truth."""

from snaphdr.metrics.pixelwise import cpsnr, g_cpsnr

__all__ = ["cpsnr", "g_cpsnr"]
