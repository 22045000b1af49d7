// The subscribers of the fan-out benchmarks, in a process of their own. It answers a POST with 204 and counts it.
//   POST /hang         is never answered
//   POST /timed        also notes when each event came
//   POST /ordered/<n>  also notes the order in which events came
//   POST /transformed  also notes the size of the largest body
//   POST /batch        counts the events in the body
//   GET /await?n       answers once n events have been counted, with those times, and starts again from zero
//   GET /seen          answers with those orders and that size
import { createServer } from 'node:http';

/** No body contains this, since a quotation mark inside a JSON string is escaped. */
const START_OF_ITEM = Buffer.from('{"id":"msg_');

let [count, times, waiting] = [0, {}, undefined];
const seen = { orders: {}, largestTransformed: 0 };

function tell() {
  if (!waiting || count < waiting.count) return;
  waiting.response.end(JSON.stringify({ count, times }));
  [count, times, waiting] = [0, {}, undefined];
}

/** It does not parse the batch, as no other body is parsed here. */
function eventsIn(batch) {
  let events = 0;
  for (let at = batch.indexOf(START_OF_ITEM); at >= 0; at = batch.indexOf(START_OF_ITEM, at + 1)) events++;
  return events;
}

const server = createServer((request, response) => {
  const { method, url, headers } = request;
  if (url === '/seen') return response.end(JSON.stringify(seen));
  if (method === 'GET') {
    waiting = { count: Number(url.split('?')[1]), response };
    return tell();
  }
  const chunks = [];
  if (url === '/batch') request.on('data', (chunk) => chunks.push(chunk));
  request.resume().on('end', () => {
    if (url === '/hang') return;
    // The monotonic clock is the same in every process of a machine.
    if (url === '/timed') times[headers['webhook-id']] = Number(process.hrtime.bigint()) / 1e6;
    else if (url.startsWith('/ordered/')) (seen.orders[url] ??= []).push(headers['webhook-id']);
    else if (url === '/transformed')
      seen.largestTransformed = Math.max(seen.largestTransformed, Number(headers['content-length']));
    response.writeHead(204).end();
    count += url === '/batch' ? eventsIn(Buffer.concat(chunks)) : 1;
    tell();
  });
});
server.keepAliveTimeout = 600_000;
server.listen({ port: Number(process.env.PORT), host: '127.0.0.1', backlog: 4096 });
