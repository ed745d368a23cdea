"""Draws eight charts with Matplotlib and seaborn: as they are, with each of several changes to their data, and in other styles.

Usage: draw.py FOLDER SEED EXTENSION DPI FONT [tight]. Each file is named CHART.VARIANT.EXTENSION.
"""

from __future__ import annotations

import sys
from dataclasses import dataclass
from typing import Any

import matplotlib  # type: ignore[import-not-found]
import numpy as np
import seaborn  # type: ignore[import-not-found, import-untyped, unused-ignore]

matplotlib.use("Agg")
from matplotlib import font_manager, pyplot

CHANGES = ["point", "percent", "scale", "tick", "colours", "legend", "digit", "seed"]
# These leave the data, the frame and the labels as they are.
STYLES: dict[str, dict[str, Any]] = {
    "style-marks": {"lines.markersize": 9, "lines.linewidth": 4},
    "style-dashes": {"lines.dashed_pattern": [8, 8], "lines.marker": "x"},
    "style-legend": {"legend.loc": "lower left"},
    "style-grid": {"axes.grid": True, "grid.color": "grey"},
    "style-palette": {
        "axes.prop_cycle": matplotlib.cycler(color=["lightyellow", "black"]),
        "image.cmap": "Blues",
    },
}
# The digits of each pair are easily taken for each other.
DIGITS = ["38", "68", "56", "08", "89", "17"]


@dataclass
class Data:
    values: Any
    colours: list[str]
    colour_map: str
    names: list[str]
    note: str

    def groups(self) -> Any:
        return zip(self.values, self.colours, self.names)


def make(seed: int, change: str) -> Data:
    random = np.random.RandomState(seed + 100 * (change == "seed"))
    values = random.uniform(20, 90, (2, 40))
    # The extremes are fixed, so that the axes stay as they are.
    values[:, 0] = 10, 100
    values[1, 3] = 60 * {"point": 1.2, "percent": 1.02}.get(change, 1)
    return Data(
        values=values * (10 if change == "scale" else 1),
        colours=["C1", "C0"] if change == "colours" else ["C0", "C1"],
        colour_map=pyplot.rcParams["image.cmap"] + "_r" * (change == "colours"),
        names=["Group B", "Group A"] if change == "legend" else ["Group A", "Group B"],
        note="r = 0.4" + DIGITS[seed % len(DIGITS)][change == "digit"],
    )


def lines(ax: Any, data: Data) -> None:
    for values, colour, name in data.groups():
        ax.plot(values[:12], color=colour, label=name)
    ax.legend()
    ax.text(0.1, 0.03, data.note, transform=ax.transAxes)


def points(ax: Any, data: Data) -> None:
    for values, colour, name in data.groups():
        ax.plot(values, "o", color=colour, label=name)
    ax.legend(loc="upper left", bbox_to_anchor=(1, 1), frameon=False)
    ax.set_title(data.note)


def bars(ax: Any, data: Data) -> None:
    for i, (values, colour, name) in enumerate(data.groups()):
        ax.bar(np.arange(6) + 0.4 * i, values[:6], 0.4, color=colour, label=name)
    ax.legend()
    ax.set_title(data.note)


def cells(ax: Any, data: Data) -> None:
    shown = ax.imshow(data.values[:, :6], aspect="auto", cmap=data.colour_map)
    ax.figure.colorbar(shown)
    ax.set_yticks([0, 1], data.names)
    ax.text(2, 0, data.note, ha="center", color="white", fontsize=8)


def panels(ax: Any, data: Data) -> None:
    ax.remove()
    for i, (values, colour, name) in enumerate(data.groups()):
        panel = pyplot.subplot(1, 2, i + 1)
        panel.plot(values[:8], "s--", color=colour)
        panel.set_title(f"{name}, {data.note}")


def boxes(ax: Any, data: Data) -> None:
    weeks, names = [0, 0, 0, 1, 1, 1] * 2, np.repeat(data.names, 6)
    scores = data.values[:, :6].ravel()
    seaborn.boxplot(x=weeks, y=scores, hue=names, palette=data.colours, ax=ax)
    ax.set_title(data.note)


def cloud(ax: Any, data: Data) -> None:
    weeks, names = np.tile(np.arange(40), 2), np.repeat(data.names, 40)
    scores = data.values.ravel()
    seaborn.scatterplot(x=weeks, y=scores, hue=names, palette=data.colours, ax=ax)
    ax.set_title(data.note)


def heat(ax: Any, data: Data) -> None:
    shown = data.values[:, :6]
    seaborn.heatmap(shown, yticklabels=data.names, cmap=data.colour_map, ax=ax)
    ax.set_title(data.note)


def change_tick(ax: Any) -> None:
    """Writes an 8 for the first digit of a label."""
    ax.figure.canvas.draw()
    labels = [label.get_text() for label in ax.get_xticklabels()]
    labels[1] = labels[1].replace(next(filter(str.isdigit, labels[1])), "8", 1)
    ax.xaxis.set_major_formatter(lambda _, position: labels[position or 0])


def main(
    folder: str, seed: str, extension: str, dpi: str, font: str, crop: str | None = None
) -> None:
    pyplot.rcParams["font.family"] = font
    font_manager.findfont(font, fallback_to_default=False)
    charts = [lines, points, bars, cells, panels, boxes, cloud, heat]
    for number, chart in enumerate(charts):
        for variant in ["none", *CHANGES, *STYLES]:
            with pyplot.rc_context(STYLES.get(variant)):
                figure, ax = pyplot.subplots()
                ax.set(xlabel="Week", ylabel="Score")
                chart(ax, make(int(seed) + number, variant))
                figure.tight_layout()
                if variant == "tick":
                    change_tick(figure.axes[0])
                name = f"{folder}/{chart.__name__}.{variant}.{extension}"
                figure.savefig(name, dpi=int(dpi), bbox_inches=crop)
                pyplot.close(figure)


main(*sys.argv[1:])
