# Writes late_entry.csv, from glmnet 5.0 and survival 3.8: fits with late entry, strata or both.
# Run it in this folder, as `Rscript late_entry.R`. test_late_entry.py makes the same table.
suppressMessages(library(glmnet))
library(survival)
number <- seq_len(600)
uniform <- function(prime) (number^2 * sqrt(prime)) %% 1
x <- cbind(a = qnorm(uniform(2)), b = 0.6 * qnorm(uniform(2)) + qnorm(uniform(3)),
           flag = 1 * (uniform(5) < 0.3))
site <- number %% 3
# Whole numbers, so that events tie with each other, and with entries.
entry <- floor(12 * uniform(13))
lasts <- -8 * log(uniform(7)) / exp(drop(x %*% c(0.9, -0.5, 0.6)) + 0.5 * site)
seen <- 20 * uniform(11)
time <- entry + ceiling(pmin(lasts, seen))
ended <- lasts <= seen
weights <- 1 + (number %% 5) / 2
rows <- NULL
add <- function(case, what, values) {
  rows <<- rbind(rows, data.frame(case, what, a = values[1], b = values[2], flag = values[3]))
}
for (case in c("entry", "strata", "both")) {
  y <- if (case == "strata") Surv(time, ended) else Surv(entry, time, ended)
  level <- if (case == "entry") 0 * site else site
  fit <- coxph(y ~ x + strata(level), weights = weights, robust = TRUE, id = number,
               control = coxph.control(eps = 1e-12, toler.chol = 1e-13))
  add(case, "estimate", coef(fit))
  add(case, "error", sqrt(diag(fit$var)))
  path <- glmnet(x, stratifySurv(y, level), "cox", weights, alpha = 0.5, lambda = c(0.1, 0.02),
                 cox.ties = "efron", control = list(thresh = 1e-21, maxit = 1e8))
  add(case, "0.1", coef(path)[, 1])
  add(case, "0.02", coef(path)[, 2])

  table <- data.frame(x, level)
  plain <- coxph(if (case == "entry") y ~ a + b + flag else y ~ a + b + flag + strata(level), table)
  add(case, "zph", cox.zph(plain, global = FALSE)$table[, "p"])
  add(case, "concordance", rep(concordance(plain)$concordance, 3))
  row <- data.frame(a = 1, b = -0.5, flag = 1, level = max(level))
  curve <- summary(survfit(plain, row, conf.type = "log-log"), times = c(4, 8, 12))
  for (what in c("surv", "lower", "upper")) add(case, what, curve[[what]])
}
rows[3:5] <- signif(rows[3:5], 10)
write.csv(rows, "late_entry.csv", row.names = FALSE)
