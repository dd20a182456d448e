"""Saving pairs to a collector, and reading launches back."""

from collections.abc import Iterable
from typing import Any, TypeVar
from urllib.parse import quote

from opentelemetry.proto.collector.logs.v1.logs_service_pb2 import ExportLogsServiceResponse

from spangate.client import Client, ClientError
from spangate.launches._events import pair_events
from spangate.launches._experiments import ExperimentDetail, ExperimentQuery, Experiments
from spangate.launches._models import Finished, Launch, LaunchDetail, Launches, Pair, PairQuery, PairStatus
from spangate.models import Model, Period

_Model = TypeVar("_Model", bound=Model)


class LaunchStore:
    """`reader` needs a token for reading, and `writer`, if it is another client, one for ingest."""

    def __init__(self, reader: Client, writer: Client | None = None) -> None:
        self._reader, self._writer = reader, writer or reader

    def save(self, launch: Launch, pairs: Iterable[Pair]) -> None:
        """Returns once the pairs are on the collector's disk, or raises `ClientError`. A repeat changes nothing."""
        headers = {"Content-Type": "application/x-protobuf"}
        reply = self._writer.request("POST", "/v1/logs", content=pair_events(launch, pairs), headers=headers)
        if refusal := ExportLogsServiceResponse.FromString(reply.content).partial_success.error_message:
            raise ClientError(f"{self._writer.url} did not store a pair: {refusal}", 400)

    def finished(self, launch_id: str, **period: Any) -> dict[str, PairStatus]:
        """The recorded runs that need no more work. Takes `since` and `until`, of those runs' starts."""
        query = Period(**period).model_dump(mode="json")
        return self._reader._get(Finished, f"launches/{quote(launch_id, safe='')}/finished", query).runs

    def launches(self, **period: Any) -> Launches:
        return self._reader._get(Launches, "launches", Period(**period).model_dump(mode="json"))

    def launch(self, launch_id: str, **query: Any) -> LaunchDetail | None:
        """None until it has a pair. Takes the fields of `PairQuery`."""
        return self._found(LaunchDetail, f"launches/{quote(launch_id, safe='')}", PairQuery(**query))

    def experiments(self, **period: Any) -> Experiments:
        return self._reader._get(Experiments, "experiments", Period(**period).model_dump(mode="json"))

    def experiment(self, name: str, **period: Any) -> ExperimentDetail | None:
        return self._found(ExperimentDetail, "experiment", ExperimentQuery(name=name, **period))

    def _found(self, model: type[_Model], path: str, query: Period) -> _Model | None:
        try:
            return self._reader._get(model, path, query.model_dump(mode="json"))
        except ClientError as error:
            if error.status == 404:
                return None
            raise
