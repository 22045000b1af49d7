import type { AddressInfo } from 'node:net';
import type { FastifyInstance } from 'fastify';
import { localUrl, type Address } from './config/parsers.js';
import { describeError, OperatorError } from './errors.js';

/** Longer than an append may take, so every request under way gets its answer. */
const DRAIN_MS = 9000;
const SWEEP_MS = 25;

/** Returns the URL that reaches it. `setting` is the variable that an error should name. */
export async function listen(app: FastifyInstance, address: Address, setting: string): Promise<string> {
  await app.ready();
  try {
    await app.listen(address);
  } catch (error) {
    const inUse = (error as NodeJS.ErrnoException).code === 'EADDRINUSE';
    const cause = inUse ? 'the port is already in use' : describeError(error);
    throw new OperatorError(`cannot listen on ${address.host}:${address.port} (${setting}): ${cause}`);
  }
  return localUrl({ host: address.host, port: (app.server.address() as AddressInfo).port });
}

/** Stops listening, closes each connection once its request is answered, and cuts those that overstay. */
export async function drain(app: FastifyInstance): Promise<void> {
  const sweep = setInterval(() => app.server.closeIdleConnections(), SWEEP_MS);
  const cut = setTimeout(() => app.server.closeAllConnections(), DRAIN_MS);
  await app.close();
  clearInterval(sweep);
  clearTimeout(cut);
}
