# From a study file to its planned effect: Rscript example.R https://SITE study.toml
# COMMONGROUND_TOKEN must hold a token with no study.
library(commonground)

arguments <- commandArgs(trailingOnly = TRUE)
study <- cg_create_study(arguments[1], arguments[2])

calls <- cg_estimate(study)$calls
cg_wait(cg_simulate(study, max_calls = 2 * calls))

effects <- cg_effects(study)
cat(readr::format_csv(effects[c("name", "measure", "sessions", "estimate", "low", "high", "p")]))
