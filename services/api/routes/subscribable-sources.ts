import { loadProjections } from '../../../lib/consumer/definition.js';
import { RequestError } from '../../../lib/errors.js';
import { isProviderKind } from '../../../lib/providers/registry.js';
import { emittedSource } from '../../../lib/projection/program.js';
import type { ApiContext } from '../context.js';

/** The kind of each source that can be subscribed to, by name. A projection's counts before it has emitted anything. */
export async function subscribableSources({ runtime, sources }: ApiContext): Promise<Map<string, string>> {
  const [known, projections] = await Promise.all([sources.list(), loadProjections(runtime.store)]);
  const kinds = new Map(known.map(({ name, kind }) => [name, kind]));
  for (const name of projections.keys()) kinds.set(emittedSource(name), 'standard');
  return kinds;
}

/** Refuses a source that cannot be subscribed to. */
export async function kindOfSource(context: ApiContext, source: string): Promise<string> {
  const known = await subscribableSources(context);
  const kind = known.get(source) ?? '';
  if (isProviderKind(kind)) return kind;
  const names = [...known.keys()].join(', ');
  throw new RequestError(
    'unprocessable',
    `no source is called ${JSON.stringify(source)}; there are: ${names}`,
  );
}
