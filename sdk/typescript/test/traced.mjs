// Writes spans to the notes.
import { NodeTracerProvider, SimpleSpanProcessor } from '@opentelemetry/sdk-trace-node';

import { note } from './tasks.mjs';

const exporter = {
  export(spans, done) {
    for (const span of spans) {
      note(
        'spans',
        JSON.stringify([span.name, span.spanContext().spanId, span.parentSpanContext?.spanId]),
      );
    }
    done({ code: 0 });
  },
};
new NodeTracerProvider({ spanProcessors: [new SimpleSpanProcessor(exporter)] }).register();
