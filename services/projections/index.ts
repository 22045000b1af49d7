import type { Consumer } from '../../lib/consumer/consumer.js';
import { register, setEnabled } from '../../lib/consumer/generations.js';
import { startRelay } from '../../lib/consumer/outbox.js';
import { startConsumer } from '../../lib/consumer/run.js';
import type { Service, ServiceContext } from '../../lib/service.js';
import type { Store } from '../../lib/store/store.js';
import { deletionsProjection } from './deletions/projection.js';
import { notesProjection } from './notes/projection.js';
import { pagesProjection } from './pages/projection.js';
import { readinessProjection } from './readiness/projection.js';

export { DeletionQueries } from './deletions/queries.js';
export { idsIn } from './note-rules.js';
export { NoteQueries } from './notes/queries.js';
export { PageQueries } from './pages/queries.js';
export { GROUP_STATES, type Group } from './readiness/group.js';
export { GroupQueries, type Upload } from './readiness/queries.js';

/** `caught_up` waits for these even before they first run. Any other consumer counts from its first start. */
const essential: Consumer[] = [notesProjection, readinessProjection, deletionsProjection];

export const projections: readonly Consumer[] = [...essential, pagesProjection];

/** Makes the tables that queries need, so that the API can serve before a projection has run. */
export async function prepareProjections(store: Store): Promise<void> {
  for (const projection of projections) await register(store, projection);
  for (const { name } of essential) await setEnabled(store, name, true);
}

export async function startProjection(context: ServiceContext, projection: Consumer): Promise<Service> {
  const runtime = await context.runtime();
  if (projection !== readinessProjection) return startConsumer(runtime, projection);

  const relay = startRelay(runtime);
  const consumer = await startConsumer(runtime, projection, relay.wake).catch(async (error: unknown) => {
    await relay.stop();
    throw error;
  });
  return {
    ...consumer,
    async stop(): Promise<void> {
      await consumer.stop();
      await relay.stop();
    },
  };
}
