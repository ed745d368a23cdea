"""Has Matplotlib do without LaTeX and without a screen, whatever the code asks for. It must run on Python 2 too."""

import matplotlib  # type: ignore[import-not-found]

matplotlib.use = lambda *args, **kwargs: None
matplotlib.rcParams.validate["text.usetex"] = lambda value: False
matplotlib.rcParams["text.usetex"] = False
