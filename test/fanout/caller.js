// Sends to each URL in turn from a process of its own, which has its own trusted authorities and its own heap.
// Every name resolves to 127.0.0.1. Prints the last attempt at each URL, and the bytes still in use after it.
import '../../dist/services/cli/install-providers.js';
import { Endpoint } from '../../dist/services/fanout/endpoint.js';
import { Guard } from '../../dist/services/fanout/guard.js';

const [times, ...urls] = process.argv.slice(2);
const guard = new Guard(['127.0.0.1/32'], async () => [{ address: '127.0.0.1', family: 4 }]);
const message = { id: 'msg_1', type: 'note.created', body: Buffer.from('{}'), deliveryId: () => '1' };

const outcomes = [];
for (const url of urls) {
  const target = { url, kind: 'notes', timeout_seconds: null, auth_header_name: null };
  const endpoint = new Endpoint(target, { secret: `whsec_${'A'.repeat(32)}` }, guard);
  let attempt;
  for (let sent = 0; sent < Number(times); sent++) {
    attempt = await new Promise((resolve) => endpoint.post(message, null, resolve));
  }
  // The second collection waits for the buffers that the first has freed.
  globalThis.gc();
  globalThis.gc();
  const { heapUsed, arrayBuffers } = process.memoryUsage();
  outcomes.push({ status: attempt.status, error: attempt.error, bytesInUse: heapUsed + arrayBuffers });
  await endpoint.destroy();
}
console.log(JSON.stringify(outcomes));
