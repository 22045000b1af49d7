// The pulling workers of the consumers benchmark, in a process of their own. Its argument is a pull's `max`.
// A message from the parent,
// { urls, token, events }, has them pull and ack so many events of each subscription. It is answered when they have.
import { Agent, request } from 'undici';

/** Two, so that one pulls while the other acks. */
const WORKERS_A_SUBSCRIPTION = 2;
const PULL = { max: Number(process.argv[2]), wait_seconds: 60 };

const dispatcher = new Agent();

async function drain(url, token, events) {
  const headers = { authorization: `Bearer ${token}`, 'content-type': 'application/json' };
  const finished = new globalThis.AbortController();
  let acked = 0;

  async function post(path, json, signal) {
    const body = JSON.stringify(json);
    const answer = await request(url + path, { method: 'POST', headers, body, dispatcher, signal });
    if (answer.statusCode !== 200)
      throw new Error(`${path}: ${answer.statusCode} ${await answer.body.text()}`);
    return answer.body.json();
  }

  async function work() {
    while (acked < events) {
      const { items } = await post('/pull', PULL, finished.signal);
      if (items.length === 0)
        throw new Error(`No event came in ${PULL.wait_seconds} s, after ${acked} of ${events}`);
      const { count } = await post('/ack', { receipts: items.map(({ receipt }) => receipt) });
      if (count !== items.length) throw new Error(`${count} of ${items.length} acks were taken`);
      acked += count;
    }
  }

  // When one worker has acked the last event, the others are waiting in a pull.
  await Promise.race(Array.from({ length: WORKERS_A_SUBSCRIPTION }, work)).finally(() => finished.abort());
  if (acked !== events) throw new Error(`The workers got ${acked} events, not ${events}`);
}

process.on('message', ({ urls, token, events }) => {
  Promise.all(urls.map((url) => drain(url, token, events))).then(
    () => process.send({}),
    (error) => process.send({ error: error.message }),
  );
});
process.on('disconnect', () => process.exit());
process.send({});
