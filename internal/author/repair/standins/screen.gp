# Draws into a file what would go to a window. Each start of gnuplot takes the next number.
folder = "/home/submission/shown-figures"
set terminal pngcairo
set output folder . "/gnuplot-" . system("mkdir -p " . folder . " && ls " . folder . " | wc -l") . ".png"
