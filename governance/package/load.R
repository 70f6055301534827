# Loads a Commonground data package as typed tibbles. It needs readr and jsonlite, and httr for an address.
#
#     source("load.R")
#     study <- load_study()
#     study$turns
#
# A text such as NA, null or 001 stays that text. Only an empty cell is missing.
#
# `from` is a package's folder (by default this file's), its zip file or its address in the API. An address needs a
# token, which is taken from COMMONGROUND_TOKEN unless it is given.
load_study <- local({
  sourced <- Filter(is.character, lapply(sys.frames(), function(frame) frame$ofile))
  here <- if (length(sourced)) dirname(sourced[[length(sourced)]]) else "."
  here <- normalizePath(if (file.exists(file.path(here, "datapackage.json"))) here else ".")

  download <- function(address, token, path) {
    if (!nzchar(token)) stop("Give a token, or set the environment variable COMMONGROUND_TOKEN.", call. = FALSE)
    response <- httr::GET(address, httr::add_headers(Authorization = paste("Bearer", token)), httr::write_disk(path))
    if (httr::http_error(response)) {
      stop("The site answered ", httr::status_code(response), ": ", readChar(path, 500), call. = FALSE)
    }
    path
  }

  typed <- function(values, field) {
    # R's integers have 32 bits, and a seed can need more.
    if (field$type == "integer" && all(abs(values) <= .Machine$integer.max, na.rm = TRUE)) values <- as.integer(values)
    if (field$type == "string" && !is.null(field$categories)) {
      values <- factor(values, levels = vapply(field$categories, function(each) each$value, ""))
    }
    structure(values, label = field$description)
  }

  read_table <- function(resource, folder) {
    fields <- resource$schema$fields
    codes <- vapply(fields, function(field) {
      switch(field$type, integer = , number = "d", boolean = "l", date = "D", datetime = "T", "c")
    }, "")
    table <- readr::read_csv(
      file.path(folder, resource$path),
      col_types = paste(codes, collapse = ""), na = "", trim_ws = FALSE, lazy = FALSE, progress = FALSE
    )
    readr::stop_for_problems(table)
    for (field in fields) table[[field$name]] <- typed(table[[field$name]], field)
    table[]
  }

  function(from = here, token = Sys.getenv("COMMONGROUND_TOKEN")) {
    scratch <- tempfile()
    dir.create(scratch)
    on.exit(unlink(scratch, recursive = TRUE))
    if (grepl("^https?://", from)) from <- download(from, token, file.path(scratch, "package.zip"))
    if (!file.exists(from)) stop("There is no package at ", from, call. = FALSE)
    if (!dir.exists(from)) {
      utils::unzip(from, exdir = scratch)
      from <- scratch
    }
    resources <- jsonlite::read_json(file.path(from, "datapackage.json"))$resources
    stats::setNames(lapply(resources, read_table, folder = from), vapply(resources, function(each) each$name, ""))
  }
})
