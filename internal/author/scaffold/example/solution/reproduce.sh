#!/bin/bash
set -euo pipefail
mkdir -p outputs
python3 fit.py /home/inputs/points.csv > outputs/results.json
