# Writes mgcv_gaussian.csv and mgcv_poisson.csv: two simulated tables, each with its true linear
# predictor, and the fit and standard error of mgcv's REML. Run it as `Rscript curves.R`.
suppressMessages(library(mgcv))
set.seed(1)

store <- function(table, truth, formula, family) {
  model <- gam(formula, family = family, data = table, method = "REML")
  predicted <- predict(model, se.fit = TRUE)
  results <- data.frame(truth, fit = predicted$fit, se = predicted$se.fit)
  write.csv(cbind(table, round(results, 4)), paste0("mgcv_", family, ".csv"), row.names = FALSE)
}

uniform <- function(rows) round(runif(rows, -2, 2), 3)

table <- data.frame(x1 = uniform(400), x2 = uniform(400), x3 = uniform(400), x4 = uniform(400))
truth <- with(table, sin(2 * x1) + 0.4 * x2^2 + tanh(2 * x3) + 0.5 * x4)
table$y <- round(truth + rnorm(400, 0, 0.5), 3)
store(table, truth, y ~ s(x1, k = 20) + s(x2, k = 20) + s(x3, k = 20) + s(x4, k = 20), "gaussian")

table <- data.frame(x1 = uniform(400), x2 = uniform(400))
truth <- with(table, 1 + 0.7 * cos(2 * x1) + 0.5 * x2 - 0.2 * x2^2)
table$y <- rpois(400, exp(truth))
store(table, truth, y ~ s(x1, k = 20) + s(x2, k = 20), "poisson")
