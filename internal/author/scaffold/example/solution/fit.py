"""Fits a least-squares line to the points of a CSV file, and prints it as JSON."""

import csv
import json
import sys
from statistics import fmean


def main(path: str) -> None:
    with open(path, newline="") as file:
        points = [(float(row["x"]), float(row["y"])) for row in csv.DictReader(file)]
    mean_x, mean_y = fmean(x for x, _ in points), fmean(y for _, y in points)
    spread = sum((x - mean_x) ** 2 for x, _ in points)
    slope = sum((x - mean_x) * (y - mean_y) for x, y in points) / spread
    intercept = mean_y - slope * mean_x
    residuals = [y - (intercept + slope * x) for x, y in points]
    print(json.dumps({"slope": slope, "intercept": intercept, "residuals": residuals}))


if __name__ == "__main__":
    main(sys.argv[1])
