# Writes reference.csv and reference_cv.csv, from glmnet 5.0 on scikit-learn's raw diabetes data.
# Run it in this folder:
#
#   python -c "from sklearn.datasets import load_diabetes as d; \
#     print(d(as_frame=True, scaled=False).frame.to_csv(index=False))" | Rscript reference.R
suppressMessages(library(glmnet))
table <- read.csv(file("stdin"))
x <- as.matrix(table[1:10])
y <- table$target
tight <- list(thresh = 1e-20, maxit = 1e8)

settings <- list(
  weights = list(weights = 1 + (seq_along(y) %% 5) / 2),
  factors = list(penalty.factor = c(0, 1, 2, 0.5, 1, 1, 3, 1, 0.25, 1)),
  bounds = list(
    lower.limits = c(0, -10, -Inf, -Inf, -0.1, -Inf, 0, -Inf, -Inf, -Inf),
    upper.limits = c(Inf, Inf, 5, Inf, Inf, 0, Inf, Inf, 40, Inf)
  )
)
lambdas <- c(20, 5, 1, 0.1)
rows <- list()
for (size in 0:3) for (used in combn(names(settings), size, simplify = FALSE)) {
  for (mix in c(1, 0.5, 0)) {
    given <- list(x = x, y = y, alpha = mix, lambda = lambdas, relax = mix == 1, control = tight)
    fit <- do.call("glmnet", c(given, unlist(unname(settings[used]), recursive = FALSE)))
    for (gamma in if (mix == 1) c(1, 0.5, 0) else 1) {
      coefs <- if (gamma == 1) coef(fit) else gamma * coef(fit) + (1 - gamma) * coef(fit$relaxed)
      case <- data.frame(settings = paste(used, collapse = " "), mix, gamma, lambda = lambdas)
      rows[[length(rows) + 1]] <- cbind(case, signif(t(as.matrix(coefs)), 12))
    }
  }
}
write.csv(do.call(rbind, rows), "reference.csv", row.names = FALSE)

grid <- exp(seq(log(50), log(0.01), length.out = 60))
chosen <- sapply(c(13, 17, 26), function(folds) {
  labels <- (seq_along(y) - 1) %% folds + 1
  search <- cv.glmnet(x, y, lambda = grid, foldid = labels, control = tight)
  c(folds = folds, lambda_min = search$lambda.min, lambda_1se = search$lambda.1se, mse = min(search$cvm))
})
write.csv(t(chosen), "reference_cv.csv", row.names = FALSE)
