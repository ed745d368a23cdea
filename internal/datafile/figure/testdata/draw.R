# Draws five charts with base R and ggplot2: as they are, with each of several changes to their data, and in other styles.
# Usage: draw.R FOLDER SEED DEVICE DPI FONT. Each file is named CHART.VARIANT.EXTENSION.
library(ggplot2)
arguments <- as.list(setNames(commandArgs(trailingOnly = TRUE), c("folder", "seed", "device", "dpi", "font")))
seed <- as.integer(arguments$seed)
dpi <- as.integer(arguments$dpi)
font <- arguments$font

changes <- c("none", "point", "percent", "scale", "tick", "colours", "legend", "digit", "seed", "style-marks", "style-shapes")
# The digits of each pair are easily taken for each other.
digits <- list(c(3, 8), c(6, 8), c(5, 6), c(0, 8), c(8, 9), c(1, 7))

make <- function(chart, change) {
  set.seed(seed + chart + 100 * (change == "seed"))
  rows <- data.frame(week = rep(1:40, 2), score = runif(80, 20, 90), group = factor(rep(1:2, each = 40)))
  # The extremes are fixed, so that the axes stay as they are.
  rows$score[c(1, 41)] <- c(10, 100)
  rows$score[44] <- switch(change, point = 72, percent = 61.2, 60)
  if (change == "scale") rows$score <- 10 * rows$score
  swapped <- function(pair, by) if (change == by) rev(pair) else pair
  list(
    rows = rows,
    colours = swapped(c("#F8766D", "#00BFC4"), "colours"),
    names = swapped(c("Group A", "Group B"), "legend"),
    note = paste0("r = 0.4", swapped(digits[[(seed + chart) %% 6 + 1]], "digit")[1]),
    size = if (change == "style-marks") 3 else 1,
    shape = if (change == "style-shapes") 4 else 19,
    dashes = if (change == "style-shapes") "dotted" else "solid",
    # ticks writes the labels of an axis, with an 8 for the first digit of one.
    ticks = function(at) if (change == "tick") replace(at, 3, sub("[0-9]", "8", at[3])) else as.character(at)
  )
}

coloured <- function(plot, data) {
  print(plot + labs(title = data$note) + scale_x_continuous(labels = data$ticks) +
    scale_discrete_manual(c("colour", "fill"), values = data$colours, labels = data$names) + theme(text = element_text(family = font)))
}

charts <- list(
  points = function(data) {
    coloured(ggplot(data$rows, aes(week, score, colour = group)) + geom_point(size = 1.5 * data$size, shape = data$shape), data)
  },
  bars = function(data) {
    coloured(ggplot(subset(data$rows, week <= 6), aes(week, score, fill = group)) + geom_col(position = "dodge") + theme_minimal(), data)
  },
  panels = function(data) {
    lines <- geom_line(linewidth = data$size / 2, linetype = data$dashes)
    coloured(ggplot(subset(data$rows, week <= 8), aes(week, score, colour = group)) + lines + facet_wrap(~group) + theme_bw(), data)
  },
  basepoints = function(data) {
    par(family = font)
    plot(score ~ week, data$rows, col = data$colours[data$rows$group], cex = data$size, pch = data$shape, xaxt = "n")
    title(paste(data$names, collapse = " and "), data$note)
    axis(1, axTicks(1), data$ticks(axTicks(1)))
  },
  basebars = function(data) {
    par(family = font)
    heights <- t(matrix(data$rows$score, 40)[1:6, ])
    barplot(heights, beside = TRUE, col = data$colours, names.arg = data$ticks(1:6), legend.text = data$names, main = data$note)
  }
)

for (chart in seq_along(charts)) {
  for (change in changes) {
    name <- file.path(arguments$folder, paste(names(charts)[chart], change, sub("ragg", "png", arguments$device), sep = "."))
    switch(arguments$device,
      png = png(name, 7, 5, units = "in", res = dpi, type = "cairo"),
      ragg = ragg::agg_png(name, 7, 5, units = "in", res = dpi),
      pdf = cairo_pdf(name, 7, 5),
      svg = svg(name, 7, 5)
    )
    charts[[chart]](make(chart, change))
    dev.off()
  }
}
