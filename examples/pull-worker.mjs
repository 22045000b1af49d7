// A worker for a pull subscription. Any number of them can run at once:
// HOOKLOG_URL=https://hooklog.example.com SUBSCRIPTION_ID=... SUBSCRIPTION_TOKEN=hlsub_... node pull-worker.mjs
import { setTimeout } from 'node:timers/promises';

const { HOOKLOG_URL, SUBSCRIPTION_ID, SUBSCRIPTION_TOKEN } = process.env;
if (!HOOKLOG_URL || !SUBSCRIPTION_ID || !SUBSCRIPTION_TOKEN)
  throw new Error('Set HOOKLOG_URL, SUBSCRIPTION_ID and SUBSCRIPTION_TOKEN');
const base = `${HOOKLOG_URL.replace(/\/+$/, '')}/api/v1/subscriptions/${SUBSCRIPTION_ID}`;

// Your work goes here. An event can come twice, so make it safe to repeat: `event_id` stays the same.
async function handle({ event_id, type, body, body_base64 }) {
  const event = JSON.parse(body ?? Buffer.from(body_base64, 'base64'));
  console.log(JSON.stringify({ id: event_id, type, event }));
}

// Tries again while hooklog is unreachable. A 4xx, such as for a wrong token, ends the worker.
async function call(action, body) {
  for (; ; await setTimeout(1000)) {
    let response, text;
    try {
      response = await fetch(`${base}/${action}`, {
        method: 'POST',
        headers: { authorization: `Bearer ${SUBSCRIPTION_TOKEN}`, 'content-type': 'application/json' },
        body: JSON.stringify(body),
      });
      text = await response.text();
    } catch (error) {
      console.error(`${action}: ${error.cause?.message || error.message}`);
      continue;
    }
    if (response.ok) return JSON.parse(text);
    if (response.status < 500) throw new Error(`${action}: HTTP ${response.status} ${text}`);
    console.error(`${action}: HTTP ${response.status}`);
  }
}

for (;;) {
  // What is not acked within the lease is handed out again, so a worker can be stopped at any moment.
  const { items } = await call('pull', { max: 10, wait_seconds: 30, lease_seconds: 60 });
  const receipts = [];
  for (const item of items) {
    try {
      await handle(item);
      receipts.push(item.receipt);
    } catch (error) {
      await call('nack', { receipts: [item.receipt], reason: String(error).slice(0, 512) });
    }
  }
  if (receipts.length > 0) await call('ack', { receipts });
}
