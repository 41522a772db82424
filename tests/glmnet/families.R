# Writes families.csv, from glmnet 5.0 on scikit-learn's raw diabetes data. Run it as reference.R.
suppressMessages(library(glmnet))
table <- read.csv(file("stdin"))
x <- as.matrix(table[1:10])
targets <- list(binomial = as.numeric(table$target > 140), poisson = table$target %/% 50)
lambdas <- c(0.2, 0.05, 0.01, 0.001)
rows <- list()
for (family in names(targets)) for (mix in c(1, 0.5, 0)) for (weighted in c(FALSE, TRUE)) {
  weights <- 1 + weighted * (seq_len(nrow(x)) %% 5) / 2
  fit <- glmnet(x, targets[[family]], family, weights, alpha = mix, lambda = lambdas,
                control = list(thresh = 1e-20, maxit = 1e8))
  case <- data.frame(family, mix, weighted, lambda = lambdas)
  rows[[length(rows) + 1]] <- cbind(case, signif(t(as.matrix(coef(fit))), 12))
}
write.csv(do.call(rbind, rows), "families.csv", row.names = FALSE)
