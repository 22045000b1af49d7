import { preload } from '../../../lib/preload.js';
import type { Entry } from './entry.js';

/** Apart from the catalogue, so that ingest's thread does not load the code of the projections. */
export const ingestEntry: Entry = {
  name: 'ingest',
  thread: 'ingest',
  preload: () => preload(import.meta.url, '../../ingest/index.js'),
  start: async (context) => (await import('../../ingest/index.js')).startIngest(context),
};
