# Time an R contender on one job: contender.R NAME FOLDER SETTING. See contender.py.
arguments <- commandArgs(trailingOnly = TRUE)
folder <- arguments[2]
named <- grepl("^[a-z]+$", arguments[3])
family <- if (named) arguments[3] else "gaussian"
setting <- if (named) 1 else as.numeric(arguments[3])
suppressMessages(library(glmnet))
options(warn = -1)

read_part <- function(name) {
  file <- file.path(folder, name)
  readBin(file, "double", file.size(file) / 8)
}
y <- read_part("y")
if (file.exists(file.path(folder, "columns"))) {
  starts <- read_part("starts")
  x <- sparseMatrix(j = read_part("columns") + 1, p = head(starts, -1), x = read_part("x"),
                    dims = c(length(y), tail(starts, 1)))
} else {
  x <- matrix(read_part("x"), nrow = length(y), byrow = TRUE)
}

contenders <- list(
  glmnet = function(x, y) {
    alphas <- read_part("alphas")
    folds <- if (length(y) == 60) rep(1:3, 20) else read_part("folds") + 1
    search <- cv.glmnet(
      x, if (family == "cox") survival::Surv(abs(y), y > 0) else y,
      family = family, alpha = setting, lambda = alphas, foldid = folds, standardize = FALSE,
      type.multinomial = "grouped", cox.ties = "efron"
    )
    best <- search$index["min", 1]
    found <- coef(search$glmnet.fit, s = alphas[best])
    # The classes' coefficients go side by side, the intercepts first.
    found <- c(t(as.matrix(if (is.list(found)) do.call(cbind, found) else found)))
    c(best - 1, if (family == "cox") 0, if (named) found else found[-1])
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
invisible(try(run(x[1:60, 1:100], y[1:60]), silent = TRUE))
cat("ready\n")
flush(stdout())
times <- c()
while (length(times) < 5 && sum(times) < 5) {
  times <- c(times, system.time(result <- run(x, y))[["elapsed"]])
}
writeBin(as.double(c(min(times), result)), file.path(folder, "result"))
