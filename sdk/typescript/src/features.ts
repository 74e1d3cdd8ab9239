import type { Connection } from './connection.js';
import { Invalid } from './errors.js';

/** An older coordinator would drop the fields, and so overfill a GPU, change a whole pool or ignore a sequence. */
export async function checkForResources(connection: Connection) {
  const { features } = await connection.once<{ features: string[] }>('Jobs/GetFeatures', {});
  if (features.includes('RESOURCES')) return;
  throw new Invalid(
    'the coordinator is too old for resources, sequences, batch.maxWeight, batch.acrossTenants and the ' +
      'settings of one key of a pool; upgrade it first',
  );
}
