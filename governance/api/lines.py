"""The lines of R and Python that pull a study's data, with the token in COMMONGROUND_TOKEN."""

from django.urls import reverse

from governance.package.columns import Level, Type
from governance.package.tables.play import TURNS
from studies.models import Study


def pull_lines(site: str, study: Study) -> dict[str, str]:
    """`r` and `python` give all tables through the installed client. The last two read only the turns, without it."""
    package = site + reverse("api:package", args=[study.slug])
    turns = site + reverse("api:turns", args=[study.slug]) + "?format=csv"
    columns = TURNS.columns_in(study, Level.PSEUDONYMISED)
    r_types = {Type.INTEGER: "i", Type.NUMBER: "d", Type.BOOLEAN: "l", Type.DATETIME: "T"}
    r_columns = ", ".join(f'{each.name} = "{r_types[each.type]}"' for each in columns if each.type in r_types)
    pandas_types = {Type.INTEGER: "Int64", Type.NUMBER: "float64", Type.BOOLEAN: "boolean"}
    dtypes = {each.name: pandas_types.get(each.type, "string") for each in columns}
    times = {each.name: "datetime64[us, UTC]" for each in columns if each.type is Type.DATETIME}
    return {
        "r_install": f'install.packages("{site}{reverse("api:r-client.tar.gz")}", repos = NULL, type = "source")',
        "python_install": f"pip install {site}{reverse('api:python-client.tar.gz')}",
        "r": f'study <- commonground::load_study("{package}")',
        "python": f'from commonground_client import load_study; study = load_study("{package}")',
        "r_turns": (
            f'turns <- readr::read_csv(httr::content(httr::stop_for_status(httr::GET("{turns}", '
            'httr::add_headers(Authorization = paste("Bearer", Sys.getenv("COMMONGROUND_TOKEN"))))), "raw"), '
            f'col_types = readr::cols(.default = "c", {r_columns}), na = "", trim_ws = FALSE)'
        ),
        "python_turns": (
            f'import os, pandas; turns = pandas.read_csv("{turns}", '
            'storage_options={"Authorization": "Bearer " + os.environ["COMMONGROUND_TOKEN"]}, '
            f'dtype={dtypes}, keep_default_na=False, na_values=[""]).astype({times})'
        ),
    }
