// The subscribers of the fan-out benchmark, in a process of their own. It answers a POST with 204 and counts it.
//   POST /hang       is never answered
//   POST /timed      also notes when each event came
//   GET /await?n     answers once n requests have been counted, with those times, and starts again from zero
import { createServer } from 'node:http';

let [count, times, waiting] = [0, {}, undefined];

function tell() {
  if (!waiting || count < waiting.count) return;
  waiting.response.end(JSON.stringify({ count, times }));
  [count, times, waiting] = [0, {}, undefined];
}

const server = createServer((request, response) => {
  const { method, url, headers } = request;
  if (method === 'GET') {
    waiting = { count: Number(url.split('?')[1]), response };
    return tell();
  }
  request.resume().on('end', () => {
    if (url === '/hang') return;
    // The monotonic clock is the same in every process of a machine.
    if (url === '/timed') times[headers['webhook-id']] = Number(process.hrtime.bigint()) / 1e6;
    response.writeHead(204).end();
    count++;
    tell();
  });
});
server.keepAliveTimeout = 600_000;
server.listen({ port: Number(process.env.PORT), host: '127.0.0.1', backlog: 4096 });
