"""From a study file to its planned effect: python example.py https://SITE study.toml

COMMONGROUND_TOKEN must hold a token with no study.
"""

import sys

from commonground_client import Site

address, study_file = sys.argv[1:]
study = Site(address).create_study(study_file)

calls = study.estimate()["calls"]
study.simulate(max_calls=2 * calls).wait()

effects = study.effects()
print(effects[["name", "measure", "sessions", "estimate", "low", "high", "p"]].to_csv(index=False))
