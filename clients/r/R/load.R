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
    if (grepl("^https?://", from)) {
      address <- from
      from <- file.path(scratch, "package.zip")
      writeBin(.commonground_send(address, token), from)
    }
    if (!file.exists(from)) stop("There is no package at ", from, call. = FALSE)
    if (!dir.exists(from)) {
      utils::unzip(from, exdir = scratch)
      from <- scratch
    }
    resources <- jsonlite::read_json(file.path(from, "datapackage.json"))$resources
    stats::setNames(lapply(resources, read_table, folder = from), vapply(resources, function(each) each$name, ""))
  }
})

# Makes a GET, or with a body a POST, and returns the reply's bytes. A request that comes too soon waits and is repeated.
# Only a read follows a redirect, and only on the same host, so that the token goes nowhere else.
.commonground_send <- function(address, token, body = NULL, ...) {
  if (!nzchar(token)) stop("Give a token, or set the environment variable COMMONGROUND_TOKEN.", call. = FALSE)
  for (attempt in 1:5) {
    response <- httr::VERB(
      if (is.null(body)) "GET" else "POST", address, httr::config(followlocation = 0L),
      httr::add_headers(Authorization = paste("Bearer", trimws(token))), ..., body = body
    )
    status <- httr::status_code(response)
    reply <- httr::content(response, "raw")
    if (status < 300) return(reply)
    detail <- tryCatch(jsonlite::parse_json(.commonground_text(reply))$detail, error = function(error) NULL)
    if (is.null(detail)) detail <- .commonground_text(utils::head(reply, 500))
    wait <- response$headers[["retry-after"]]
    target <- response$headers[["location"]]
    if (status < 400 && !is.null(target)) {
      origin <- sub("^(https?://[^/?#]*).*", "\\1", address)
      if (startsWith(target, "/")) target <- paste0(origin, target)
      detail <- paste0("It redirects to ", target, ". If you trust that address with your token, use it.")
      if (!is.null(body) || !any(startsWith(target, paste0(c(origin, sub("^http:", "https:", origin)), "/")))) break
      address <- target
    } else if (status == 429 && isTRUE(grepl("^[0-9]+$", wait))) {
      Sys.sleep(as.numeric(wait))
    } else {
      break
    }
  }
  stop(errorCondition(paste0("The site answered ", status, ": ", detail), status = status, class = "commonground_error"))
}

.commonground_text <- function(bytes) {
  text <- rawToChar(bytes)
  Encoding(text) <- "UTF-8"
  text
}
