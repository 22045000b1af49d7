// A subscriber for a `notes` or `standard` source: WEBHOOK_SECRET=whsec_... PORT=3000 node receiver.mjs
import { createServer } from 'node:http';
import { buffer } from 'node:stream/consumers';
import { Webhook } from 'standardwebhooks';

const { WEBHOOK_SECRET, HOST = '127.0.0.1', PORT = '3000' } = process.env;
const webhook = new Webhook(WEBHOOK_SECRET);
// A real service keeps these in its database, in the transaction that does the work.
const handled = new Set();

async function handle(request) {
  let event;
  try {
    event = webhook.verify(await buffer(request), request.headers);
  } catch {
    return 401;
  }
  // A retry repeats both ids and is skipped. A replay has its own id, and is meant to be handled again.
  const { 'webhook-id': id, 'hooklog-replay-id': replay = 'live' } = request.headers;
  if (!handled.has(`${id} ${replay}`)) console.log(JSON.stringify({ id, type: event?.type, replay }));
  handled.add(`${id} ${replay}`);
  return 204;
}

createServer(async (request, response) => response.writeHead(await handle(request)).end()).listen(
  Number(PORT),
  HOST,
  () => console.error(`Listening on http://${HOST}:${PORT}`),
);
