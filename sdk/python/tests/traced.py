"""The tasks, with their spans written to the notes."""

import json

import tasks
from opentelemetry import trace
from opentelemetry.sdk.trace import SpanProcessor, TracerProvider


class Noting(SpanProcessor):
    def on_end(self, span):
        fields = (
            span.name,
            span.context.span_id,
            span.parent and span.parent.span_id,
            span.status.is_ok,
        )
        tasks.note("spans", json.dumps(fields))


provider = TracerProvider()
provider.add_span_processor(Noting())
trace.set_tracer_provider(provider)
app = tasks.app
