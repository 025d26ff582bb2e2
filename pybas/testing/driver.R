# Runs one analysis in BAS and returns plain vectors and matrices. See run_bas() in bas.py.
function(fitter, formula, data, arguments, admitted, one_by_one, priorprobs, then, queries, seed) {
  exported <- function(name) getExportedValue("BAS", name)
  ragged <- c("mle", "mle.se")
  scalars <- c(
    "logmarg", "shrinkage", "R2", "size", "rank", "mse", "df", "deviance", "Q", "intercept"
  )
  by_model <- function(fit) {
    intersect(c("which", "priorprobs", ragged, scalars), names(fit))
  }
  as_matrix <- function(fit, values) {
    cells <- matrix(0, length(fit$which), fit$n.vars)
    cells[cbind(rep(seq_along(fit$which), lengths(fit$which)), unlist(fit$which) + 1)] <- values
    cells
  }
  members <- function(fit) as_matrix(fit, 1)[, -1, drop = FALSE] == 1
  keys <- function(models) apply(models, 1, function(row) paste(which(row), collapse = " "))

  # For a fit whose list of models was changed here.
  renormalised <- function(fit) {
    log_weights <- fit$logmarg + log(fit$priorprobs)
    weights <- exp(log_weights - max(log_weights))
    fit$postprobs <- weights / sum(weights)
    fit$probne0 <- drop(fit$postprobs %*% as_matrix(fit, 1))
    fit$n.models <- length(fit$which)
    fit
  }

  answer <- function(query, fit) {
    settings <- query$arguments
    settings$newdata <- if (is.null(query$rows)) query$newdata else data[query$rows + 1, ]
    method <- switch(query$method, coef = stats::coef, predict = stats::predict, stats::fitted)
    value <- do.call(method, c(list(fit), settings))
    if (query$method == "fitted") return(list(fit = c(value)))
    found <- setNames(unclass(value), tolower(gsub(".", "_", names(value), fixed = TRUE)))
    if ("interval" %in% query$fields) found$interval <- unclass(stats::confint(value))[, 1:2]
    if ("mean_interval" %in% query$fields) {
      found$mean_interval <- unclass(stats::confint(value, parm = "mean"))[, 1:2]
    }
    found[query$fields]
  }

  for (name in intersect(c("modelprior", "betaprior"), names(arguments))) {
    arguments[[name]] <- do.call(exported(arguments[[name]]$maker), arguments[[name]]$arguments)
  }
  if (!is.null(arguments$include.always)) {
    arguments$include.always <- stats::as.formula(arguments$include.always)
  }
  if (!is.null(arguments$family)) {
    arguments$family <- switch(arguments$family,
      binomial = stats::binomial(), poisson = stats::poisson(), gamma = stats::Gamma("log")
    )
  }
  if (!is.null(seed)) set.seed(seed)
  run <- function(...) {
    inputs <- list(formula = stats::as.formula(formula, env = globalenv()), data = data)
    do.call(exported(fitter), c(inputs, arguments, list(...)))
  }

  if (!one_by_one) {
    fit <- run()
  } else {
    # A search of one model scores its starting model.
    fits <- apply(admitted, 1, function(model) {
      run(method = "BAS", n.models = 1, bestmodel = c(1, model))
    }, simplify = FALSE)
    fit <- fits[[1]]
    for (field in by_model(fit)) fit[[field]] <- do.call(c, lapply(fits, `[[`, field))
  }
  is_misaligned <- function(fit) any(lengths(fit[by_model(fit)]) > length(fit$which))
  misaligned <- is_misaligned(fit)
  if (!is.null(admitted)) {
    found <- match(keys(admitted), keys(members(fit)))
    for (field in by_model(fit)) fit[[field]] <- fit[[field]][found[!is.na(found)]]
    if (!is.null(priorprobs)) fit$priorprobs <- priorprobs[!is.na(found)]
    fit <- renormalised(fit)
  }
  if (!is.null(then)) {
    step <- if (then$maker == "update") stats::update else exported(then$maker)
    fit <- do.call(step, c(list(fit), then$arguments))
  }

  models <- c(
    lapply(fit[intersect(c(scalars, "postprobs"), names(fit))], `[`, seq_along(fit$which)),
    lapply(fit[ragged], function(field) as_matrix(fit, unlist(field)))
  )
  list(
    versions = paste0("BAS ", utils::packageVersion("BAS"), " on R ", getRversion()),
    names = fit$namesx,
    which = members(fit),
    priorprobs = fit$priorprobs,
    models = setNames(models, tolower(gsub(".", "_", names(models), fixed = TRUE))),
    misaligned = misaligned || is_misaligned(fit),
    probne0 = c(fit$probne0),
    g = fit[["g"]],
    answers = lapply(queries, function(query) {
      tryCatch(answer(query, fit), error = function(e) list(error = conditionMessage(e)))
    })
  )
}
