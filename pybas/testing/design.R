# Builds a design from the caller's columns with base R. See build_in_r() in r_design.py.
#
# No text is parsed. Expressions arrive as trees, whose names become symbols and whose strings
# become constants, and they are evaluated in a scope that holds only the functions listed here.
function(formula, data, values, computed, arguments, contrasts, is_binomial) {
  departures <- list()
  depart <- function(name, count) {
    if (count > 0) departures[[name]] <<- count + sum(departures[[name]])
  }

  contrast_named <- function(name) {
    known <- paste0("contr.", c("treatment", "sum", "helmert", "poly", "SAS"))
    found <- known[tolower(known) %in% tolower(paste0(c("", "contr."), name))]
    if (length(found) != 1) stop("a contrast is not one of R's own")
    found
  }
  skipping_missing <- function(statistic) {
    function(x, ..., na.rm = FALSE) {
      if (!na.rm) depart("missing values are skipped", sum(is.na(x)))
      statistic(x, ..., na.rm = TRUE)
    }
  }
  is_date <- function(x) inherits(x, "Date")
  taking_text <- function(f) function(x, ...) f(if (is.character(x)) factor(x) else x, ...)

  plain <- c(
    "~", "(", "[", "+", "-", "*", "/", "^", "%%", "%/%", "%*%", ":", "==", "!=", "<", "<=",
    ">", ">=", "&", "|", "!", "list", "I", "offset", "log", "log2", "log10", "log1p", "exp",
    "expm1", "sqrt", "abs", "sign", "floor", "ceiling", "trunc", "round", "sin", "cos", "tan",
    "asin", "acos", "atan", "sinh", "cosh", "tanh", "asinh", "acosh", "atanh", "atan2", "gamma",
    "lgamma", "plogis", "qlogis", "pnorm", "qnorm", "pmin", "pmax", "is.na", "polym", "scale",
    "bs", "ns", "factor", "as.factor", "ordered", "as.ordered", "interaction", "as.numeric",
    "as.double", "as.integer", "as.logical", "as.character", "as.matrix", "as.Date", "c", "seq",
    "rep", "cbind", "diag", "rowSums", "rowMeans"
  )
  statistics <- c("mean", "median", "sd", "var", "min", "max", "sum", "quantile")
  from_r <- function(names) mget(names, asNamespace("splines"), inherits = TRUE)
  functions <- c(
    from_r(plain),
    lapply(from_r(statistics), skipping_missing),
    lapply(from_r(c("relevel", "droplevels")), taking_text),
    `::` = function(package, name) functions[[as.character(substitute(name))]],
    ifelse = function(test, yes, no) {
      if (is_date(yes) || is_date(no)) return(.Date(ifelse(test, as.Date(yes), as.Date(no))))
      if (!is.factor(yes) && !is.factor(no)) return(ifelse(test, yes, no))
      depart("ifelse keeps labels", length(test))
      ifelse(test, as.character(yes), as.character(no))
    },
    `%in%` = function(x, table) {
      if (!is_date(x) || !is.character(table)) return(x %in% table)
      depart("dates are found among text", sum(x %in% as.Date(table)))
      x %in% as.Date(table)
    },
    cut = function(x, breaks, ...) {
      if (!is_date(x) || !is.numeric(breaks)) return(cut(x, breaks, ...))
      depart("dates are cut as numbers", length(x))
      cut(as.numeric(x), breaks, ...)
    },
    poly = function(x, ...) {
      if (!anyNA(x) || isTRUE(list(...)[["raw"]])) return(stats::poly(x, ...))
      depart("missing values are skipped", sum(is.na(x)))
      stats::poly(x[!is.na(x)], ...)[ifelse(is.na(x), NA, cumsum(!is.na(x))), , drop = FALSE]
    },
    # R's own C() would look any name up, and call what it found.
    C = function(object, contr, how.many) {
      object <- as.factor(object)
      if (missing(contr)) return(stats::C(object))
      word <- substitute(contr)
      if (is.name(word) && !as.character(word) %in% names(values)) contr <- as.character(word)
      if (is.character(contr)) return(structure(object, contrasts = contrast_named(contr)))
      stats::C(object, contr, how.many)
    }
  )

  as_language <- function(node) {
    parts <- lapply(node[["parts"]], as_language)
    switch(node[["kind"]],
      name = as.name(node[["name"]]),
      constant = node[["value"]],
      missing = NA,
      given = as_value(node),
      index = bquote(.(parts[[1]])[, .(parts[[2]])]),
      chain = Reduce(
        function(left, i) call(node[["operators"]][i], left, parts[[i + 1]]),
        seq_along(node[["operators"]]), parts[[1]]
      ),
      call = {
        head <- lapply(node[["function"]], as.name)
        head <- if (length(head) == 2) as.call(c(as.name("::"), head)) else head[[1]]
        as.call(c(head, stats::setNames(parts, if (any(nzchar(node[["keys"]]))) node[["keys"]])))
      }
    )
  }
  as_value <- function(column) {
    value <- column[["values"]]
    if (is.double(value)) value[is.nan(value)] <- NA # or factor() would make a level of it
    if (is.matrix(value)) dimnames(value) <- list(column[["rows"]], column[["columns"]])
    if (!is.null(column[["contrast"]])) {
      value <- do.call(functions$C, list(value, as_value(column[["contrast"]])))
    }
    if (identical(column[["time"]], "days")) depart("times are days", NROW(value))
    if (identical(column[["time"]], "date")) .Date(value) else value
  }

  constants <- list(pi = pi, T = TRUE, F = FALSE, True = TRUE, False = FALSE)
  scope <- list2env(c(functions, constants), parent = emptyenv())
  scope <- list2env(c(list(), lapply(values, as_value)), parent = scope)
  data <- lapply(data, as_value)
  n <- NROW(data[[1]])
  data <- structure(data, class = "data.frame", row.names = c(NA, -n))

  # Text is sorted as in an English locale, whatever this machine's is.
  if (capabilities("ICU")) {
    icuSetCollate(locale = "en_US")
    on.exit(icuSetCollate(locale = "default"))
  } else {
    locale <- Sys.getlocale("LC_COLLATE")
    on.exit(Sys.setlocale("LC_COLLATE", locale))
    if (!nzchar(Sys.setlocale("LC_COLLATE", "en_US.UTF-8")) && any(sapply(data, is.character))) {
      stop("this R can sort text neither by ICU nor in the locale en_US.UTF-8")
    }
  }

  by_row <- lapply(arguments, function(given) {
    if (is.null(given[["kind"]])) as_value(given) else eval(as_language(given), data, scope)
  })
  if (!is.null(arguments[["subset"]][["kind"]])) by_row$subset <- as.logical(by_row$subset)
  for (name in intersect(c("weights", "offset"), names(by_row))) {
    numbers <- as.numeric(by_row[[name]])
    by_row[[name]] <- if (length(numbers) == 1) rep(numbers, n) else numbers
  }
  total_weights <- function(frame) {
    weights <- stats::model.weights(frame)
    if (is.null(weights)) weights <- rep(1, nrow(frame))
    if (is_binomial && NCOL(frame[[1]]) == 2) weights * rowSums(frame[[1]]) else weights
  }
  named_contrasts <- NULL
  usable_rows <- function(frame) {
    named_contrasts <<- Filter(is.character, lapply(frame, attr, "contrasts"))
    frame <- stats::na.omit(frame)
    is_empty <- total_weights(frame) == 0
    depart("rows of weight 0", sum(is_empty))
    frame[!is_empty, , drop = FALSE]
  }

  terms <- stats::terms(eval(as_language(formula), scope), data = data)
  variables <- as.list(attr(terms, "variables"))[-1]
  column_of <- function(node) Position(function(v) identical(v, as_language(node)), variables)
  evaluated <- variables
  for (one in computed) evaluated[[column_of(one[["variable"]])]] <- as_value(one)
  attr(terms, "predvars") <- as.call(c(as.name("list"), evaluated))
  frame <- do.call(stats::model.frame, c(
    list(terms, data, na.action = usable_rows, drop.unused.levels = TRUE, row = seq_len(n)), by_row
  ))
  for (name in names(named_contrasts)) {
    depart("C() outlasts unused levels", is.null(attr(frame[[name]], "contrasts")))
    attr(frame[[name]], "contrasts") <- named_contrasts[[name]]
  }
  chosen <- NULL
  for (one in contrasts) {
    position <- column_of(one[["variable"]])
    contrast <- as_value(one)
    if (!is.null(rownames(contrast))) {
      contrast <- contrast[levels(factor(frame[[position]])), , drop = FALSE]
    }
    chosen[names(frame)[position]] <- list(
      if (is.character(contrast)) contrast_named(contrast) else as.matrix(contrast)
    )
  }
  x <- stats::model.matrix(terms, frame, chosen)[, -1, drop = FALSE]

  y <- frame[[1]]
  if (is.character(y) || is.factor(y)) y <- as.integer(factor(y)) > 1
  if (NCOL(y) == 2) y <- y[, 1] / rowSums(y)
  list(
    names = colnames(x),
    x = x,
    y = as.numeric(y),
    weights = total_weights(frame),
    offset = stats::model.offset(frame),
    offset_argument = frame[["(offset)"]],
    rows = frame[["(row)"]] - 1L,
    levels = unname(lapply(frame[seq_along(variables)], function(v) {
      if (is.character(v) || is.factor(v)) levels(factor(v))
    })),
    departures = departures
  )
}
