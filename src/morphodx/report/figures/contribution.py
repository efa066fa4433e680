"""How much of the variance the leading components of PCA and kernel PCA hold."""

import numpy as np
from matplotlib.figure import Figure

from morphodx.report.figures.sheet import MUTED, PALETTE, Box, Sheet, drawable, house_style
from morphodx.study.results import Results

_LEVEL = 0.95  # the papers' own
_DASHES = ("-", "--", "-.", ":", "-", "--")  # kernels that are nearly linear share one curve


@house_style()
def draw(results: Results) -> dict[str, Figure]:
    # Pipelines that differ only in their classifier share their components.
    curves = {
        name.rpartition("+")[0]: outcome.contribution
        for name, outcome in results.outcomes.items()
        if outcome.contribution is not None
    }
    if not curves:
        return {}
    sheet = Sheet(3.0)
    axes = sheet.axes(Box(1.0, 0.2, 4.3, 2.25))
    axes.axhline(100 * _LEVEL, color=MUTED, lw=0.7)
    for (name, curve), colour, dashes in zip(curves.items(), PALETTE, _DASHES, strict=False):
        count = np.searchsorted(curve, _LEVEL) + 1
        label = drawable(name) + f" ({count} reach {_LEVEL:.0%})" * bool(count <= len(curve))
        axes.plot(100 * np.append(0, curve), color=colour, ls=dashes, lw=1.5, label=label)
    axes.set(xlim=(0, None), ylim=(0, 101), yticks=[0, 25, 50, 75, 100 * _LEVEL])
    axes.set(xlabel="Components", ylabel="Cumulative contribution (%)")
    axes.locator_params("x", nbins=6, integer=True)
    axes.legend(loc="center left", bbox_to_anchor=(1.03, 0.5), fontsize=9, labelspacing=0.8)
    return {"contribution": sheet.figure}
