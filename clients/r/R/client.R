# The functions of the Python client, for R. A study, a simulation and a replay are each an address with its token.
# The site's page /api/v1/docs/ describes every reply.

route <- function(url, token) structure(list(url = url, token = token), class = "commonground_route")
under <- function(parent, ...) route(paste0(parent$url, paste(..., sep = "/"), "/"), parent$token)
studies_of <- function(site, token) route(paste0(sub("/+$", "", site), "/api/v1/studies/"), token)

print.commonground_route <- function(x, ...) {
  cat("<", x$url, ">\n", sep = "")
  invisible(x)
}

parsed <- function(bytes) jsonlite::parse_json(.commonground_text(bytes), simplifyVector = TRUE)
read_bytes <- function(at) .commonground_send(at$url, at$token)
get_json <- function(at) parsed(read_bytes(at))

post_json <- function(at, values = list()) {
  body <- jsonlite::toJSON(values, auto_unbox = TRUE, null = "null", na = "null", digits = NA)
  parsed(.commonground_send(at$url, at$token, if (length(values)) as.character(body) else "{}", httr::content_type_json()))
}

upload <- function(at, file, ...) {
  parsed(.commonground_send(at$url, at$token, list(file = httr::upload_file(file), ...), encode = "multipart"))
}

given <- function(...) Filter(Negate(is.null), list(...))
warn_of <- function(texts) for (text in texts) warning(text, call. = FALSE)
stopped <- function(...) stop(errorCondition(paste(...), class = "commonground_stopped"))

# Reads a status, less and less often, until `is_over` says so. It reports the progress whenever that changes.
poll <- function(at, is_over, progress, timeout) {
  started <- Sys.time()
  pause <- 0.2
  shown <- ""
  repeat {
    status <- get_json(at)
    if (progress && status$progress != shown) message(shown <- status$progress)
    if (is_over(status)) return(status)
    if (difftime(Sys.time(), started, units = "secs") > timeout) {
      stop("The site is still at work after ", timeout, " s, and goes on: ", status$progress, call. = FALSE)
    }
    Sys.sleep(pause)
    pause <- min(1.5 * pause, 5)
  }
}

cg_study <- function(site, slug, token = Sys.getenv("COMMONGROUND_TOKEN")) under(studies_of(site, token), slug)

# This takes a token with no study. The new study comes with a token of its own, as `study$token`.
cg_create_study <- function(site, file, token = Sys.getenv("COMMONGROUND_TOKEN")) {
  reply <- upload(studies_of(site, token), file)
  cg_study(site, reply$slug, reply$token)
}

cg_file <- function(study) .commonground_text(read_bytes(under(study, "file")))

cg_update <- function(study, file, reason = "") {
  reply <- upload(under(study, "file"), file, reason = reason)
  warn_of(reply$warnings)
  invisible(reply)
}

cg_copy <- function(study, name, slug = NULL) {
  reply <- post_json(under(study, "copy"), given(name = name, slug = slug))
  under(route(sub("[^/]+/$", "", study$url), reply$token), reply$slug)
}

cg_estimate <- function(study) get_json(under(study, "simulations/estimate"))

# Takes any of max_calls, max_tokens and max_cost, as does cg_resume.
cg_simulate <- function(study, ...) cg_simulation(study, post_json(under(study, "simulations"), list(...))$id)
cg_simulation <- function(study, number) under(study, "simulations", as.integer(number))

cg_status <- function(job) get_json(job)
cg_pause <- function(job) invisible(post_json(under(job, "pause")))
cg_resume <- function(job, ...) invisible(post_json(under(job, "resume"), list(...)))
cg_cancel <- function(job) invisible(post_json(under(job, "cancel")))

cg_wait <- function(job, progress = TRUE, timeout = Inf) {
  status <- poll(job, function(status) status$status != "running", progress, timeout)
  if (status$status != "finished") stopped(paste0("Its status is ", status$status, "."), status$reason)
  warn_of(status$notices)
  invisible(status)
}

cg_open_session <- function(study, condition = NULL) {
  post_json(under(study, "sessions/open"), given(condition = condition))
}

cg_set_options <- function(study, ...) invisible(post_json(under(study, "analysis/options"), list(...)))

# Waits until the analysis is up to date, and returns its whole result.
cg_results <- function(study, progress = TRUE, timeout = Inf) {
  is_over <- function(status) !status$state %in% c("waiting", "running")
  status <- poll(under(study, "analysis"), is_over, progress, timeout)
  if (status$state != "done") stopped(if (nzchar(status$error)) status$error else status$reason)
  if (status$stale) warn_of("The result is stale. Call cg_set_options() to analyse the study again.")
  get_json(under(study, "results"))
}

cg_effects <- function(study, progress = TRUE, timeout = Inf) {
  cg_results(study, progress, timeout)
  cg_tables(study)$planned_tests
}

cg_tables <- function(study, level = "pseudonymised") load_study(paste0(study$url, "package/?level=", level), study$token)

cg_estimate_coding <- function(study, endpoint = "", model = "") {
  address <- httr::modify_url(under(study, "coding/estimate")$url, query = list(endpoint = endpoint, model = model))
  get_json(route(address, study$token))
}

# Takes an endpoint, a model and any caps. It also resumes a run that has stopped.
cg_start_coding <- function(study, ...) invisible(post_json(under(study, "coding"), list(...)))
cg_coding_status <- function(study) get_json(under(study, "coding"))
cg_wait_for_coding <- function(study, ...) cg_wait(under(study, "coding"), ...)
cg_stop_coding <- function(study) invisible(post_json(under(study, "coding/stop")))
cg_draw_sample <- function(study) post_json(under(study, "coding/sample"))$added
cg_upload_labels <- function(study, file) upload(under(study, "coding/labels"), file)

# Both take mode, seats, variants, part, from_round and runs. Give seats' names as a list: seats = list("P1").
cg_estimate_replay <- function(study, sessions, ...) {
  post_json(under(study, "replays/estimate"), list(sessions = as.list(sessions), ...))
}

cg_start_replay <- function(study, sessions, ...) {
  cg_replay(study, post_json(under(study, "replays"), list(sessions = as.list(sessions), ...))$id)
}

cg_replay <- function(study, number) under(study, "replays", as.integer(number))
cg_result <- function(replay) get_json(under(replay, "result"))
cg_save_report <- function(replay, path) writeBin(read_bytes(under(replay, "report")), path)

# A prediction has "predictions", a rerun has "turns", and both have "prompts". Names and texts stay text.
cg_table <- function(replay, name) {
  content <- read_bytes(under(replay, "tables", name))
  table <- readr::read_csv(content, col_types = readr::cols(.default = "c"), na = "", trim_ws = FALSE, progress = FALSE)
  texts <- c("variant", "condition", "session", "player", "partner", "text", "real", "predicted", "prompt", "reply")
  for (column in setdiff(names(table), texts)) {
    table[[column]] <- utils::type.convert(table[[column]], na.strings = character(), as.is = TRUE)
  }
  table[]
}
