// The messages of the API. A type whose name ends in Read is one that has been received.
import { types } from 'node:util';

import protobuf from 'protobufjs';

import { schema } from './generated/schema.js';

export type { Ack } from './generated/weir/v1/Ack.js';
export type { BlobRead } from './generated/weir/v1/Blob.js';
export type { Children } from './generated/weir/v1/Children.js';
export type { DeclareRequest } from './generated/weir/v1/DeclareRequest.js';
export type { GrantRead } from './generated/weir/v1/Grant.js';
export type { Hello } from './generated/weir/v1/Hello.js';
export type { JobRead } from './generated/weir/v1/Job.js';
export type { JobSpec, JobSpecRead } from './generated/weir/v1/JobSpec.js';
export type { OutcomeRead } from './generated/weir/v1/Outcome.js';
export type { OutcomesRead } from './generated/weir/v1/Outcomes.js';
export type { PermitSpec } from './generated/weir/v1/PermitSpec.js';
export type { SaveRequest } from './generated/weir/v1/SaveRequest.js';
export type { ScheduleRead } from './generated/weir/v1/Schedule.js';
export type { SubmitResponseRead } from './generated/weir/v1/SubmitResponse.js';
export type { WorkRequest } from './generated/weir/v1/WorkRequest.js';
export type { WorkResponseRead } from './generated/weir/v1/WorkResponse.js';

const root = protobuf.Root.fromJSON(schema).resolveAll();

export const typeOf = (name: string) => root.lookupType(`weir.v1.${name}`);

export const encode = (type: protobuf.Type, message: object) =>
  type.encode(type.fromObject(message)).finish() as Buffer;

// Ids and tokens never pass the wall clock in microseconds, so numbers hold them exactly.
export const decode = <T>(type: protobuf.Type, data: Uint8Array) =>
  type.toObject(type.decode(data), { longs: Number, enums: String, defaults: true }) as T;

/** Takes a name like "Jobs/Get". */
export function methodOf(name: string) {
  const method = root.lookup(`weir.v1.${name.replace('/', '.')}`) as protobuf.Method;
  return {
    write: (request: object) =>
      types.isUint8Array(request) ? request : encode(method.resolvedRequestType!, request),
    read: <T>(data: Buffer) => decode<T>(method.resolvedResponseType!, data),
  };
}

/** Of a map with 64-bit keys, which protobufjs may give as their 8 bytes. */
export const entriesOf = <T>(map: Record<string, T>) =>
  Object.entries(map).map(([key, value]): [number, T] => [
    /^\d+$/.test(key) ? Number(key) : protobuf.util.LongBits.fromHash(key).toNumber(true),
    value,
  ]);

/** For a Duration or a Timestamp. */
export function timeFrom(milliseconds: number) {
  const seconds = Math.floor(milliseconds / 1000);
  return { seconds, nanos: Math.floor((milliseconds - seconds * 1000) * 1e6) };
}

export const millisecondsOf = (time: { seconds: number; nanos: number }) =>
  time.seconds * 1000 + time.nanos / 1e6;

/** In milliseconds, on a clock that all of a host's processes share and that never steps. */
export const now = () => Number(process.hrtime.bigint() / 1000n) / 1000;
