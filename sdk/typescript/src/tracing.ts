// OpenTelemetry spans, if its API is installed.
import type * as Api from '@opentelemetry/api';

import { messageOf } from './errors.js';
import type { GrantRead } from './wire.js';

function load(): typeof Api | undefined {
  try {
    // eslint-disable-next-line @typescript-eslint/no-require-imports -- It is optional.
    return require('@opentelemetry/api');
  } catch {
    return undefined;
  }
}

const api = load();

// Until the app has set tracing up, spans would cost time and go nowhere.
function isOn() {
  const provider = api?.trace.getTracerProvider() as Partial<Api.ProxyTracerProvider>;
  return !provider.getDelegateTracer || provider.getDelegateTracer('weir');
}

/** Of the active span, or empty. */
export function traceparent(): string {
  const span = api?.trace.getActiveSpan()?.spanContext();
  if (!span || !api?.isSpanContextValid(span)) return '';
  return `00-${span.traceId}-${span.spanId}-${span.traceFlags.toString(16).padStart(2, '0')}`;
}

function spanOf(grant: GrantRead): Api.SpanContext | undefined {
  const [, traceId, spanId, flags] = grant.job!.traceparent.split('-');
  if (!traceId || !spanId || !flags) return undefined;
  return { traceId, spanId, traceFlags: parseInt(flags, 16), isRemote: true };
}

const attributesOf = (type: string, count: number) => ({
  'messaging.system': 'weir',
  'messaging.destination.name': type,
  'messaging.batch.message_count': count,
});

function within<T>(
  name: string,
  options: Api.SpanOptions,
  parent: Api.Context,
  work: () => Promise<T>,
) {
  return api!.trace.getTracer('weir').startActiveSpan(name, options, parent, async (span) => {
    try {
      return await work();
    } catch (error) {
      span.recordException(error as Error);
      span.setStatus({ code: api!.SpanStatusCode.ERROR, message: messageOf(error) });
      throw error;
    } finally {
      span.end();
    }
  });
}

export function submitting<T>(type: string, count: number, work: () => Promise<T>): Promise<T> {
  if (!api || !isOn()) return work();
  const options = { kind: api.SpanKind.PRODUCER, attributes: attributesOf(type, count) };
  return within(`submit ${type}`, options, api.context.active(), work);
}

/** A batch runs in its first job's trace, with links to the others. One of several tenants has a trace of its own. */
export function running<T>(
  grants: GrantRead[],
  isMixed: boolean,
  work: () => Promise<T>,
): Promise<T> {
  if (!api || !isOn()) return work();
  const { job, jobId, attempt } = grants[0]!;
  const spans = grants.map(spanOf);
  const parents = spans.map((span) =>
    span ? api.trace.setSpanContext(api.ROOT_CONTEXT, span) : api.ROOT_CONTEXT,
  );
  grants.forEach((grant, position) => {
    const startTime = new Date(Date.now() - grant.waitedMicros / 1000);
    api.trace
      .getTracer('weir')
      .startSpan(`queue ${job!.type}`, { startTime }, parents[position])
      .end();
  });
  const options = {
    kind: api.SpanKind.CONSUMER,
    attributes: {
      ...attributesOf(job!.type, grants.length),
      'messaging.message.id': String(jobId),
      'weir.attempt': attempt,
    },
    links: spans.slice(isMixed ? 0 : 1).flatMap((context) => (context ? [{ context }] : [])),
  };
  return within(`run ${job!.type}`, options, isMixed ? api.ROOT_CONTEXT : parents[0]!, work);
}
