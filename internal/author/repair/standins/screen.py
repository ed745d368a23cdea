"""A backend of Matplotlib's that saves each figure that is shown. It must run on Python 2 too."""

import os
import sys

from matplotlib import rcParams  # type: ignore[import-not-found]
from matplotlib._pylab_helpers import Gcf  # type: ignore[import-not-found]
from matplotlib.backends.backend_agg import *  # type: ignore[import-not-found]

_shown = []  # type: list[str]

if "REPRISE_SCREEN_DPI" in os.environ:
    rcParams["figure.dpi"] = int(os.environ["REPRISE_SCREEN_DPI"])


def show(block=None):
    # type: (bool | None) -> None
    if block is False:  # An animation shows each frame so.
        return
    folder = "/home/submission/shown-figures"
    if not os.path.isdir(folder):
        os.makedirs(folder)
    for manager in Gcf.get_all_fig_managers()[: max(100 - len(_shown), 0)]:
        name = os.path.basename(sys.argv[0]) + "-" + str(len(_shown) + 1) + ".png"
        _shown.append(os.path.join(folder, name))
        manager.canvas.figure.savefig(
            _shown[-1], bbox_inches=os.environ.get("REPRISE_SCREEN_CROP")
        )
    if not sys.modules["matplotlib"].is_interactive():
        Gcf.destroy_all()
