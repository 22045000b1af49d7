import { once } from 'node:events';
import { connect, type Socket } from 'node:net';
import { signedHeaders } from '../support/signers.js';
import type { BenchEvent } from './bodies.js';
import { percentile } from './measure.js';
import type { Figures } from './suite.js';

const ANSWER_TIMEOUT_MS = 30_000;
const NOTHING: Buffer = Buffer.alloc(0);

/** A whole HTTP request, ready to write. */
export function serialise(
  method: string,
  url: URL,
  headers: Record<string, string>,
  body: Buffer = NOTHING,
): Buffer {
  const lines = Object.entries({ host: url.host, ...headers, 'content-length': body.length }).map(
    ([name, value]) => `${name}: ${value}\r\n`,
  );
  const head = `${method} ${url.pathname}${url.search} HTTP/1.1\r\n${lines.join('')}\r\n`;
  return Buffer.concat([Buffer.from(head), body]);
}

/** The events as Standard Webhooks requests. Their signatures are good for five minutes. */
export function signedRequests(url: URL, secret: string, events: BenchEvent[]): Buffer[] {
  return events.map((event) =>
    serialise('POST', url, signedHeaders({ kind: 'notes', secret }, event), event.body),
  );
}

export interface LoadOptions {
  connections?: number;
  /** Requests a second. Without it, each connection sends as soon as it has its last answer. */
  rate?: number;
  onAnswer?: (index: number) => void;
  /** More processes of the same receiver. The connections are shared out evenly, as by a load balancer. */
  replicas?: URL[];
}

/**
 * Sends each request once, one at a time on each connection, and gives each one's latency in milliseconds.
 * Any answer but a 2xx fails the load. At a fixed rate, latency counts from when a request was due, so
 * a server that stalls is charged for the requests that it kept waiting.
 *
 * It shares the machine with what it measures, so it writes ready-made bytes to bare sockets.
 */
export async function sendLoad(
  url: URL,
  requests: Buffer[],
  { connections = 64, rate, onAnswer, replicas = [] }: LoadOptions = {},
): Promise<Float64Array> {
  const latencies = new Float64Array(requests.length);
  const buffer = Buffer.allocUnsafe(65_536);
  const sockets: Socket[] = [];
  const idle: (() => void)[] = [];
  const timers: NodeJS.Timeout[] = [];
  let [sent, answered, start] = [0, 0, 0];
  let finish!: () => void;
  let fail!: (error: Error) => void;
  const done = new Promise<void>((resolve, reject) => ([finish, fail] = [resolve, reject]));

  const dueAt = (index: number) => start + (1000 * index) / rate!;

  function sendWhatIsDue(): void {
    while (idle.length > 0 && sent < requests.length && (!rate || dueAt(sent) <= performance.now())) {
      idle.shift()!();
    }
  }

  function open({ hostname, port }: URL): Socket {
    let [index, since, partial] = [0, 0, NOTHING];
    function send(): void {
      index = sent++;
      since = rate ? dueAt(index) : performance.now();
      socket.write(requests[index]!);
    }
    function receive(length: number): boolean {
      const chunk = buffer.subarray(0, length);
      const answer = partial.length > 0 ? Buffer.concat([partial, chunk]) : chunk;
      if (!isWhole(answer)) {
        partial = Buffer.from(answer);
      } else if (answer[STATUS_AT] !== TWO) {
        fail(new Error(`${url} refused a request:\n${answer.toString('utf8', 0, 1000)}`));
      } else {
        partial = NOTHING;
        latencies[index] = performance.now() - since;
        onAnswer?.(index);
        if (++answered === requests.length) finish();
        idle.push(send);
        sendWhatIsDue();
      }
      return true;
    }
    const host = hostname.replace(/^\[|\]$/g, '');
    const socket = connect({
      host,
      port: Number(port || 80),
      noDelay: true,
      onread: { buffer, callback: receive },
    });
    idle.push(send);
    return socket.on('error', fail).on('end', () => fail(new Error(`${url} closed a connection`)));
  }

  async function begin(): Promise<void> {
    const urls = [url, ...replicas];
    sockets.push(...Array.from({ length: connections }, (_, n) => open(urls[n % urls.length]!)));
    await Promise.all(sockets.map((socket) => once(socket, 'connect')));
    let seen = 0;
    const watch = () =>
      answered === seen ? fail(new Error(`${url} stopped answering`)) : void (seen = answered);
    timers.push(setInterval(watch, ANSWER_TIMEOUT_MS));
    if (rate) timers.push(setInterval(sendWhatIsDue, 1));
    start = performance.now();
    if (requests.length === 0) finish();
    sendWhatIsDue();
  }

  try {
    await Promise.all([begin(), done]);
    return latencies;
  } finally {
    timers.forEach(clearInterval);
    sockets.forEach((socket) => socket.destroy());
  }
}

const STATUS_AT = 'HTTP/1.1 '.length;
const TWO = '2'.charCodeAt(0);

function isWhole(answer: Buffer): boolean {
  const headEnd = answer.indexOf('\r\n\r\n');
  if (headEnd < 0) return false;
  const head = answer.toString('latin1', 0, headEnd);
  const length = /\ncontent-length: *(\d+)/i.exec(head);
  if (length) return answer.length >= headEnd + 4 + Number(length[1]);
  if (!/\ntransfer-encoding: *chunked/i.test(head)) return true;
  return answer.toString('latin1', answer.length - 7) === '\r\n0\r\n\r\n';
}

export function latencyFigures(latencies: ArrayLike<number>): Figures {
  return { 'p50 ms': percentile(latencies, 0.5), 'p99 ms': percentile(latencies, 0.99) };
}
