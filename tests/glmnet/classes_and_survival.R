# Writes multinomial.csv and cox.csv, from glmnet 5.0 on scikit-learn's raw diabetes data, and
# coxph.csv from the survival package. Run it as reference.R.
suppressMessages(library(glmnet))
library(survival)
table <- read.csv(file("stdin"))
x <- as.matrix(table[1:10])
number <- seq_len(nrow(x))
class <- findInterval(table$target, c(100, 200))
# Whole tens, so that most times are tied.
ended <- Surv(table$target %/% 10, number %% 3 > 0)
lambdas <- c(0.1, 0.02, 0.002)
# Its Cox fits need millions of passes to get this far, which takes a few minutes.
tight <- list(thresh = 1e-21, maxit = 1e8)
found <- list()
for (mix in c(1, 0.5, 0)) for (weighted in c(FALSE, TRUE)) {
  weights <- 1 + weighted * (number %% 5) / 2
  case <- data.frame(mix, weighted, lambda = lambdas)
  fit <- glmnet(x, class, "multinomial", weights, alpha = mix, lambda = lambdas,
                type.multinomial = "grouped", control = tight)
  values <- t(as.matrix(do.call(rbind, coef(fit))))
  found$multinomial <- rbind(found$multinomial, cbind(case, signif(unname(values), 10)))
  fit <- glmnet(x, ended, "cox", weights, alpha = mix, lambda = lambdas, cox.ties = "efron",
                control = tight)
  found$cox <- rbind(found$cox, cbind(case, signif(t(as.matrix(coef(fit))), 10)))
}
fit <- coxph(ended ~ x, robust = TRUE)
found$coxph <- signif(data.frame(estimate = coef(fit), error = sqrt(diag(fit$var))), 10)
for (name in names(found)) write.csv(found[[name]], paste0(name, ".csv"), row.names = FALSE)
