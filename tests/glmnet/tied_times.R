# Writes tied_times.csv, from the survival package 3.8: coxph's robust errors and cox.zph's tests.
# Run it in this folder, as `Rscript tied_times.R`. test_other_families.py makes the same table.
library(survival)
number <- seq_len(20000)
uniform <- function(prime) (number^2 * sqrt(prime)) %% 1
a <- qnorm(uniform(2))
b <- 0.6 * a + qnorm(uniform(3))
flag <- 1 * (uniform(5) < 0.3)
ends <- -log(uniform(7)) / exp(0.9 * a - 0.5 * b + 0.6 * flag)
seen <- 3 * uniform(11)
rows <- NULL
for (tied in c(FALSE, TRUE)) for (weighted in c(FALSE, TRUE)) {
  time <- pmin(ends, seen)
  if (tied) time <- ceiling(2 * time)
  weights <- 1 + weighted * (number %% 5) / 2
  # cox.zph reads weights as counts of rows. At this scale they add up to what they are worth.
  weights <- weights * sum(weights) / sum(weights^2)
  fit <- coxph(Surv(time, ends <= seen) ~ a + b + flag, weights = weights, robust = TRUE,
               control = coxph.control(timefix = FALSE))
  values <- cbind(estimate = coef(fit), error = sqrt(diag(fit$var)),
                  p = cox.zph(fit, global = FALSE)$table[, "p"])
  rows <- rbind(rows, data.frame(tied, weighted, column = names(coef(fit)), signif(values, 8)))
}
write.csv(rows, "tied_times.csv", row.names = FALSE)
