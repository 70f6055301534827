"""Run a Commonground study from a script or a notebook. It needs only pandas."""

from commonground_client.jobs import Job, Stopped
from commonground_client.load import ApiError, load_study
from commonground_client.studies import Site, Study

__all__ = ["ApiError", "Job", "Site", "Stopped", "Study", "load_study"]
