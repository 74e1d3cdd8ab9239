// What the dashboard reads of protos/weir/v1, in JSON form, and the types that its modules share.

/** 64-bit numbers are strings, durations are like "1.5s", and times are RFC 3339. */
type Uint64 = string;
type Counts = Record<string, Uint64>;

interface PoolStats {
  name: string;
  limit: number;
  used: Uint64;
  queued: Uint64;
  rate: string;
  per_key: boolean;
  per_tenant: boolean;
  keys: Uint64;
  paused: boolean;
  overridden: boolean;
  working_limit?: number;
  open_until?: string;
  open_breakers: Uint64;
  troubled_keys: Uint64;
  configured: string;
  saturated: boolean;
  oldest_wait?: string;
  attempts: Counts;
}
interface TypeStats {
  name: string;
  waiting: Uint64;
  scheduled: Uint64;
  queued: Uint64;
  running: Uint64;
  workers: number;
  paused: boolean;
  submissions: Counts;
  finished: Counts;
  slots: Uint64;
  usable_slots: Uint64;
  revision: string;
  revision_workers: Record<string, number>;
  deleted: Uint64;
  batchable_grants: Uint64;
  batch_fill: number;
  oldest_wait?: string;
}
interface TenantStats {
  name: string;
  unfinished: Uint64;
  running: Uint64;
  max_queued: Uint64;
  weight: number;
}
interface WorkerStats {
  name: string;
  types: string[];
  slots: number;
  running: number;
  connected: boolean;
  draining: boolean;
  benched_types: string[];
  stale: number;
  revisions: Record<string, string>;
  token: Uint64;
  capacity: number;
  capacity_used: Uint64;
  resources: WorkerResource[];
  loads: Uint64;
  load_time?: string;
  swapping_to: string[];
}
interface WorkerResource {
  name: string;
  state: 'LOADING' | 'IN_USE' | 'IDLE' | 'FAILED';
}
interface ResourceStats {
  name: string;
  loaded: Uint64;
  loads: Uint64;
  failed_loads: Uint64;
  failing_workers: number;
  load_time?: string;
}
interface Suggestion {
  cause: string;
  text: string;
  pools: string[];
  types: string[];
  next_probe_at?: string;
  job_id: Uint64;
}
interface Stats {
  pools: PoolStats[];
  types: TypeStats[];
  workers: WorkerStats[];
  stuck_grants: { job_id: Uint64; worker: string; token: Uint64 }[];
  suggestions: Suggestion[];
  schedules: { failing: Uint64 };
  tenants: TenantStats[];
  memory?: { used_bytes: Uint64; limit_bytes: Uint64 };
  blobs?: { count: Uint64; bytes: Uint64; to_delete: Uint64 };
  deleting: Uint64;
  resources: ResourceStats[];
}
interface Holding {
  token: Uint64;
  job_id: Uint64;
  worker: string;
  key: string;
  weight: number;
  held_for: string;
  state: string;
}
interface PoolKey {
  key: string;
  used: Uint64;
  queued: Uint64;
  limit: number;
  working_limit: number;
  open_until?: string;
  recent_attempts: number;
  recent_failures: number;
  rate: string;
  overridden: boolean;
}
interface Step {
  start: string;
  ended: Uint64;
  succeeded: Uint64;
  slow: Uint64;
  mean_wait?: string;
  working_limit: number;
}
interface Steps {
  steps: Step[];
  step_length: string;
}
interface Cluster {
  term: Uint64;
  replicas: {
    address: string;
    role: string;
    lag: string;
    version: string;
    config_differs: boolean;
    down_for?: string;
    problem: string;
  }[];
  problems: { kind: 'ETCD' | 'COMPACTION' | 'ETCD_STATUS' | 'BUCKET'; message: string }[];
  journal_bytes: Uint64;
  journal_full: boolean;
  etcd_bytes: Uint64;
}
interface Coordinator {
  cluster?: Cluster;
  version: string;
  started_at: string;
  store: {
    size_bytes: Uint64;
    free_bytes: Uint64;
    low_on_disk: boolean;
    grants_held: boolean;
    stalled: boolean;
  };
  key?: { name: string; confinement?: { types: string[]; tenants: string[]; pools: string[] } };
}
interface Attempt {
  number: number;
  ending: string;
  error: string;
  worker: string;
  ended_at: string;
  retries: number;
  cause: string;
}
/** The message Blob, whose name the browser has taken. */
interface LargeValue {
  id: string;
  size: Uint64;
}
interface Job {
  run_alone: boolean;
  id: Uint64;
  state: string;
  attempts: number;
  worker: string;
  result: string;
  result_blob?: LargeValue;
  revision: string;
  errors: Attempt[];
  submitted_at: string;
  start_at?: string;
  finished_at?: string;
  superseded_by: Uint64;
  progress?: { done: Uint64; total: Uint64; message: string };
  waits: number;
  awaited_by: Uint64[];
  cancelled_by: string;
  subject: string;
  retries: number;
  retried_at?: string;
  replaced_by?: Uint64;
  awaited_signal: string;
  behind: Uint64;
  blocks_sequence: boolean;
  spec: {
    type: string;
    json?: string;
    raw?: string;
    blob?: LargeValue;
    revision: string;
    fresh: boolean;
    key: string;
    version: string;
    priority: number;
    pools: string[];
    resources: string[];
    tenant: string;
    timeout?: string;
    delay?: string;
    max_attempts: number;
    after: Uint64[];
    parent: Uint64;
    at?: string;
    deadline?: string;
    traceparent: string;
    failure_of: Uint64;
    sequence: string;
    skip_failed: boolean;
  };
}
interface Outcome {
  job_id: Uint64;
  state: string;
  error: string;
  position: number;
  job?: Job;
}

interface Outcomes {
  wait: number;
  size: number;
  page: Outcome[];
  next_position: number;
  signal: string;
  counts: Counts;
}

interface Schedule {
  name: string;
  config: { cron: string; zone: string; every?: string; job: { type: string } };
  paused: boolean;
  next: string[];
  last_at?: string;
  last?: Answer;
  error: string;
}

interface Answer {
  id: Uint64;
  outcome: string;
  parent_to_retry: Uint64;
  state: string;
}

interface Filter {
  type?: string;
  state?: string;
  key?: string;
  tenant?: string;
  text?: string;
  sequence?: string;
  parent?: Uint64;
  min_id?: Uint64;
  max_id?: Uint64;
  since?: string;
  until?: string;
  unfinished?: boolean;
}
interface AuditEntry {
  at: string;
  who: string;
  from: string;
  action: string;
  what: string;
  jobs: Uint64;
  tenant: string;
}

/** The response of each method. */
interface Responses {
  'Admin/Stats': Stats;
  'Admin/GetPool': { holdings: Holding[]; keys: PoolKey[] };
  'Admin/GetHistory': Steps;
  'Admin/GetCoordinator': Coordinator;
  'Admin/SetPool': { pool: PoolStats };
  'Admin/ResetPool': { pool?: PoolStats };
  'Admin/SetPaused': object;
  'Admin/Release': object;
  'Admin/StepDown': object;
  'Admin/Purge': { remains: string[] };
  'Jobs/Get': { job: Job };
  'Jobs/List': { jobs: Job[]; next_page_token: string };
  'Jobs/Explain': { reasons: string[] };
  'Jobs/Count': { count: Uint64; next_page_token: string; start_token: string };
  'Jobs/Cancel': { job: Job; count: Uint64; next_page_token: string };
  'Jobs/Retry': { answers: Answer[]; next_page_token: string };
  'Jobs/Delete': { count: Uint64; keys: Uint64; stopping: Uint64; next_page_token: string };
  'Jobs/ListOutcomes': { outcomes: Outcomes };
  'Jobs/SendSignal': { job_id: Uint64 };
  'Jobs/GetLog': { log: { offset: Uint64; text: string } };
  'Admin/ListSchedules': { schedules: Schedule[]; next_page_token: string };
  'Admin/ListAudit': { entries: AuditEntry[]; next_page_token: string };
  'Admin/ControlSchedule': { schedule: Schedule };
}

/** What goes into an element. Anything false, null or undefined is left out. */
type Child = Node | string | false | null | undefined | Child[];
type Tone = 'good' | 'busy' | 'warn' | 'bad' | 'quiet';

/** A `live` page is loaded again and again. A `draft` is drawn only while there is nothing better. */
interface Page {
  title: string;
  body: Child;
  live: boolean;
  draft?: boolean;
}
/** Yields its page, and before that any drafts that are worth showing. */
type View = (query: URLSearchParams) => AsyncGenerator<Page>;

interface Series {
  label: string;
  colour: string;
  points: { x: number; y: number | null }[];
}
interface Plot {
  series: Series[];
  kind: 'stacked' | 'line' | 'stepped';
  format: (y: number) => string;
  /** The y axis is marked at multiples of this. */
  unit?: number;
}

declare const Chart: typeof import('chart.js').Chart;
