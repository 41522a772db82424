# Time an R contender on one job: contender.R NAME FOLDER SETTING. See contender.py.
arguments <- commandArgs(trailingOnly = TRUE)
folder <- arguments[2]
family <- if (grepl("^[a-z]+$", arguments[3])) arguments[3] else "gaussian"
setting <- if (family == "gaussian") as.numeric(arguments[3]) else 1
suppressMessages(library(glmnet))

read_part <- function(name) {
  file <- file.path(folder, name)
  readBin(file, "double", file.size(file) / 8)
}
y <- read_part("y")
x <- matrix(read_part("x"), nrow = length(y), byrow = TRUE)

contenders <- list(
  glmnet = function(x, y) {
    alphas <- read_part("alphas")
    folds <- if (length(y) == 60) rep(1:3, 20) else read_part("folds") + 1
    search <- cv.glmnet(
      x, y,
      family = family, alpha = setting, lambda = alphas, foldid = folds, standardize = FALSE
    )
    best <- search$index["min", 1]
    intercept <- if (family != "gaussian") search$glmnet.fit$a0[best]
    c(best - 1, intercept, search$glmnet.fit$beta[, best])
  },
  stabs = function(x, y) {
    colnames(x) <- paste0("x", seq_len(ncol(x)))
    found <- stabs::stabsel(
      x, y,
      fitfun = stabs::glmnet.lasso, q = setting, cutoff = 0.75, B = 50, papply = lapply
    )
    c(0, found$max)
  }
)
run <- contenders[[arguments[1]]]

set.seed(0)
invisible(run(x[1:60, 1:100], y[1:60]))
cat("ready\n")
flush(stdout())
times <- c()
while (length(times) < 5 && sum(times) < 5) {
  times <- c(times, system.time(result <- run(x, y))[["elapsed"]])
}
writeBin(as.double(c(min(times), result)), file.path(folder, "result"))
