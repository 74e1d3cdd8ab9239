// A cluster's replicas, on the overview.
import { stepDownButton } from './actions.js';
import { h } from './dom.js';
import { bytes, duration, words } from './format.js';
import { badge, section, table } from './parts.js';
import { notice } from './suggestions.js';

/** @param {Cluster} cluster */
const hasStandby = ({ replicas }) => replicas.some(({ role }) => role === 'STANDBY');

/** @type {Record<Cluster['problems'][number]['kind'], [Tone, string]>} */
const PROBLEMS = {
  ETCD: ['bad', 'No etcd'],
  COMPACTION: ['bad', 'etcd is filling'],
  ETCD_STATUS: ['warn', 'etcd’s size unknown'],
  BUCKET: ['warn', 'Bucket'],
};

/** @param {Cluster} cluster */
export const clusterNotices = (cluster) => [
  ...cluster.problems.map(({ kind, message }) => notice(...PROBLEMS[kind], `${message}.`)),
  ...cluster.replicas.map(
    ({ address, problem }) =>
      !!problem && notice('bad', 'Replica problem', `${address}: ${problem}.`),
  ),
  cluster.journal_full
    ? notice('bad', 'Journal full', 'Submissions are refused until a second replica has caught up.')
    : !hasStandby(cluster) &&
      notice('warn', 'No standby', 'No replica is ready to take over if the leader goes.'),
];

/** @param {Cluster} cluster */
export const clusterSection = (cluster) =>
  section(
    'Cluster',
    table(cluster.replicas, (replica) => replica.address, {
      Replica: ({ address, config_differs }) => [
        address,
        config_differs && badge('warn', 'Its config differs'),
      ],
      Role: ({ role, down_for }) =>
        down_for
          ? badge('bad', `Down for ${duration(down_for)}`)
          : badge(role === 'BEHIND' ? 'bad' : 'quiet', words(role)),
      'Lag.number': ({ lag }) => duration(lag),
      'Version.extra': ({ version }) => version,
      'Action.action': ({ role }) => role === 'LEADER' && hasStandby(cluster) && stepDownButton(),
    }),
    h(
      'p.more',
      {},
      h(
        'small',
        {},
        `Term ${cluster.term}. The journal takes ${bytes(cluster.journal_bytes)}`,
        +cluster.etcd_bytes > 0 ? `, and etcd’s database ${bytes(cluster.etcd_bytes)}.` : '.',
      ),
    ),
  );
