"""Refuses what an older coordinator would ignore."""

from ._connection import Connection, Endpoint
from ._errors import Invalid
from .v1 import job_pb2
from .v1.jobs_pb2 import GetFeaturesRequest, GetFeaturesResponse


def require_resources(connection: Connection, what: str = "`resources`") -> None:
    response = connection.once("Jobs/GetFeatures", GetFeaturesRequest(), GetFeaturesResponse)
    if job_pb2.RESOURCES not in response.features:
        raise Invalid(too_old(connection.endpoint, what))


def require_sequences(connection: Connection) -> None:
    """They came in the same release as resources, and so did signals and output."""
    require_resources(connection, "`sequence`")


def too_old(endpoint: Endpoint, what: str) -> str:
    return f"the coordinator at {endpoint.address} is too old for {what}; upgrade it"
