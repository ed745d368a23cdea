mkdir -p outputs
awk '{ print "{\"slope\": " $2 / $1 "}" }' /home/inputs/point.txt >outputs/results.json
