"""Run a Commonground study from a script or a notebook. It needs only pandas."""

from commonground_client.jobs import Job, Replay, Stopped
from commonground_client.load import ApiError, load_study
from commonground_client.studies import Site, Study

__all__ = ["ApiError", "Job", "Replay", "Site", "Stopped", "Study", "load_study"]
