"""The quality score Q of HDR-VDP-2.2.1 (Mantiuk et al. 2011, Narwaria et al. 2015). See CREDITS.md."""

from snaphdr.metrics.vdp.quality import Observer

__all__ = ["Observer"]
