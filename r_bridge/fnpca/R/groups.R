#' Compare the mean curves of groups
#'
#' A permutation test that moves whole subjects, with bands for the differences. It takes two or
#' more groups, and sparse curves. Subjects that are in several groups, such as before and after,
#' are compared with themselves.
#'
#' @inheritParams fpca
#' @param x The curves, in any form that [fpca()] takes. Or a fit, whose curves and scores are then
#'   both compared.
#' @param groups Each curve's group: one entry a curve, a vector named by curves or subjects, or the
#'   name of a column of a long data frame. A difference is the later level's mean minus the
#'   earlier's.
#' @param at The times at which to compare; by default those of the data.
#' @param level The confidence level.
#' @param n_permutations The least p-value is 1 / (1 + this).
#' @param seed The same seed gives the same result. `NULL` draws one from R's generator.
#' @return A list with `print`, `summary`, `plot`, `autoplot` and broom methods:
#'   * `p.value`, for the hypothesis that all groups have the same mean curve;
#'   * `means`, an `fd`, and `sizes`, each group's number of subjects;
#'   * `difference`, a data frame with a row for each pair of groups and time: the `estimate`, its
#'     pointwise and simultaneous bands, the t `statistic`, and a `p.value` that allows for all the
#'     other rows;
#'   * `regions`, where the simultaneous band leaves out zero;
#'   * `scores`, for a fit: like `difference`, with a row for each component.
#' @examples
#' heights <- cbind(growth$hgtf, growth$hgtm)
#' sexes <- compare_groups(heights, rep(c("girl", "boy"), c(54, 39)), growth$age)
#' sexes
#' plot(sexes)
#' @export
compare_groups <- function(x, groups, argvals = NULL, subjects = NULL, visits = NULL, at = NULL,
                           level = 0.95, n_permutations = 999, seed = 0, columns = NULL,
                           screen = TRUE) {
  is_fit <- inherits(x, "fnpca")
  input <- if (is_fit) chosen_input(x) else training_input(x, argvals, columns, visits = visits)
  input$subjects <- subjects %||% input$subjects
  with_core(is_new = !is_fit, {
    data <- core_data(input)
    groups <- factor(per_curve(groups, input, data, "groups")[[1]])
    result <- core()$compare_groups(
      data, core_column(groups), if (is_fit) as_model(x),
      t = core_times(at, input$clock), level = level, n_permutations = as_setting(n_permutations),
      screen = screen, random_state = as_seed(seed)
    )
    frame <- function(table) {
      renamed(as_frame(table, input$clock), difference = "estimate", p_value = "p.value")
    }
    structure(
      list(
        p.value = as_r(result$p_value), difference = frame(result$table()),
        regions = frame(result$regions), means = as_fd(result$means),
        scores = if (is_fit) frame(result$scores), sizes = unlist(as_r(result$sizes)),
        design = as_r(result$design), level = level, n_permutations = n_permutations,
        groups = stats::setNames(groups, id_names(data$ids)), clock = input$clock,
        extent = extent(data, input$clock), input = input
      ),
      class = "fnpca_groups"
    )
  })
}

groups_heading <- function(x) {
  design <- c(between = "between", within = "within", mixed = "between and within")[[x$design]]
  c(
    paste("Comparison", design, "subjects, of", x$extent),
    paste("Subjects:", toString(paste0(x$sizes, " in '", names(x$sizes), "'"))),
    sprintf("Equal mean curves: p = %.3g, from %d permutations", x$p.value, x$n_permutations),
    if (!nrow(x$regions)) sprintf("The %g%% simultaneous band always holds zero.", 100 * x$level)
  )
}

#' @export
print.fnpca_groups <- function(x, digits = 3, ...) {
  say(groups_heading(x))
  print_table(x$regions, digits, "Where second minus first is not zero, and its largest value:")
  shown <- c("first", "second", "component", "estimate", "lower", "upper", "p.value")
  print_table(x[["scores"]][shown], digits, "Scores, second minus first:")
  invisible(x)
}

#' @export
summary.fnpca_groups <- function(object, ...) {
  table <- object$difference
  pair <- table[intersect(c("first", "second", "variable"), names(table))]
  table <- table[order(-abs(table$statistic)), ]
  new_summary(
    groups_heading(object),
    regions = object$regions, clearest = table[!duplicated(table[names(pair)]), ],
    scores = object[["scores"]]
  )
}

#' @export
tidy.fnpca_groups <- function(x, matrix = c("difference", "regions", "scores", "means"), ...) {
  matrix <- match.arg(matrix)
  if (matrix == "means") {
    return(renamed(fd_frame(x$means, x$clock), curve = "group"))
  }
  table <- x[[matrix]] %||% fnpca_error("To compare scores, give compare_groups() a fit.")
  renamed(table, lower = "conf.low", upper = "conf.high")
}

#' @export
glance.fnpca_groups <- function(x, ...) {
  data.frame(
    p.value = x$p.value, statistic = max(abs(x$difference$statistic), na.rm = TRUE),
    design = x$design, n.groups = length(x$sizes), nobs = length(x$groups)
  )
}

#' @export
augment.fnpca_groups <- function(x, data = NULL, ...) {
  with_data(data.frame(.id = names(x$groups), .group = unname(x$groups)), data, x$input)
}

groups_figure <- function(x) {
  table <- x$difference
  means <- fd_frame(x$means, x$clock, as.numeric(unique(table$t)))
  variables <- unique(means$variable)
  table$variable <- variables[match(table$variable %||% 1, unique(table$variable %||% 1))]
  table$curve <- ""
  layers <- band_layers(table, paste(table$second, "minus", table$first))
  # A space keeps a group's name apart from the keys of the bands.
  keys <- paste0(names(x$sizes), " ")
  new_figure(
    rbind(style(keys, hues(length(keys)), size = 1.3), layers$styles),
    rbind(curve_layer(means, paste0(means$curve, " "), "Means"), layers$lines),
    bands = layers$bands, ylab = value_label(means)
  )
}

#' @export
plot.fnpca_groups <- function(x, ...) draw_figure(groups_figure(x), x, ...)

#' @exportS3Method ggplot2::autoplot
autoplot.fnpca_groups <- function(object, ...) as_ggplot(groups_figure(object))
