// The tenants with the most jobs, and what a confined key is kept to.
import { call } from './api.js';
import { h } from './dom.js';
import { number } from './format.js';
import { badge, section, table, tenantLink } from './parts.js';

const MOST_TENANTS = 20;

/** @param {Coordinator} coordinator */
export const isConfined = ({ key }) => key?.confinement !== undefined;

/**
 * Such a key gets no history, workers or suggestions, because those tell of other tenants' jobs.
 * @param {Coordinator} coordinator
 */
export const hasTenants = ({ key }) => (key?.confinement?.tenants.length ?? 0) > 0;

export const isTenantsKey = async () => hasTenants(await call('Admin/GetCoordinator'));

/** @param {Stats} stats */
export function tenantSection({ tenants }) {
  if (tenants.length === 0) return undefined;
  const largest = tenants.toSorted((a, b) => +b.unfinished - +a.unfinished).slice(0, MOST_TENANTS);
  return section(
    'Tenants',
    table(largest, (tenant) => tenant.name, {
      'Tenant.text': ({ name, unfinished, max_queued }) => [
        tenantLink(name),
        +max_queued > 0 && +unfinished >= +max_queued && badge('warn', 'Full'),
      ],
      'Running.number': (tenant) => number(tenant.running),
      'Unfinished.number': (tenant) => number(tenant.unfinished),
      'Limit.number.extra': (tenant) => (+tenant.max_queued > 0 ? number(tenant.max_queued) : '–'),
      'Weight.number.extra': (tenant) => number(tenant.weight),
    }),
    largest.length < tenants.length &&
      h('p.more', {}, h('small', {}, `The ${MOST_TENANTS} with the most unfinished jobs.`)),
  );
}
