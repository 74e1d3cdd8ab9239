// A cluster's replicas, on the overview.
import { stepDownButton } from './actions.js';
import { h } from './dom.js';
import { bytes, duration, words } from './format.js';
import { badge, section, table } from './parts.js';
import { notice } from './suggestions.js';

/** @param {Cluster} cluster */
const hasStandby = ({ replicas }) => replicas.some(({ role }) => role === 'STANDBY');

/** @param {Cluster} cluster */
export const clusterNotice = (cluster) =>
  cluster.journal_full
    ? notice('bad', 'Journal full', 'Submissions are refused until a second replica has caught up.')
    : !hasStandby(cluster) &&
      notice('warn', 'No standby', 'No replica is ready to take over if the leader goes.');

/** @param {Cluster} cluster */
export const clusterSection = (cluster) =>
  section(
    'Cluster',
    table(cluster.replicas, (replica) => replica.address, {
      Replica: ({ address, config_differs }) => [
        address,
        config_differs && badge('warn', 'Its config differs'),
      ],
      Role: ({ role }) => badge(role === 'BEHIND' ? 'bad' : 'quiet', words(role)),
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
        `Term ${cluster.term}. The journal takes ${bytes(cluster.journal_bytes)}, and etcd’s database ${bytes(cluster.etcd_bytes)}.`,
      ),
    ),
  );
