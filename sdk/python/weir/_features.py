"""Refuses what an older coordinator would ignore."""

from ._connection import Connection
from ._errors import Invalid
from .v1 import job_pb2
from .v1.jobs_pb2 import GetFeaturesRequest, GetFeaturesResponse


def require_resources(connection: Connection, what: str = "`resources`") -> None:
    response = connection.once("Jobs/GetFeatures", GetFeaturesRequest(), GetFeaturesResponse)
    if job_pb2.RESOURCES not in response.features:
        raise Invalid(
            f"the coordinator at {connection.endpoint.address} is too old for {what}; upgrade it"
        )
