import { once } from 'node:events';
import { readFileSync } from 'node:fs';
import { connect, type Socket } from 'node:net';
import { onTestFinished } from 'vitest';
import type { Instance } from '../support/instance.js';

export const MIB = 1024 * 1024;

/** A thread that needs a larger heap crashes. Buffers lie outside the heap, and show in `peakMib`. */
export const heapCap = (mib: number) => ({ NODE_OPTIONS: `--max-old-space-size=${mib}` });

/** The most memory that the process has ever held; where the system does not say, what it holds now. */
export async function peakMib(instance: Instance): Promise<number> {
  if (process.platform === 'linux') {
    return Number(/VmHWM:\s*(\d+) kB/.exec(readFileSync(`/proc/${instance.pid}/status`, 'utf8'))![1]) / 1024;
  }
  const metrics = await instance.metrics();
  return Number(/^process_resident_memory_bytes (\d+)/m.exec(metrics)![1]) / MIB;
}

/** A bare connection, for requests that no HTTP client would make. */
export class Line {
  heard = '';
  closed = false;
  readonly socket: Socket;

  constructor(readonly url: string) {
    const { hostname, port } = new URL(url);
    this.socket = connect(Number(port), hostname)
      .on('data', (data) => (this.heard += data.toString('latin1')))
      .on('error', () => undefined)
      .on('close', () => (this.closed = true));
  }

  /** It is closed when the current test ends. */
  static async open(url: string): Promise<Line> {
    const line = new Line(url);
    onTestFinished(() => void line.socket.destroy());
    await once(line.socket, 'connect');
    return line;
  }

  /** The status of the first answer, once there is one. */
  get status(): number | undefined {
    return Number(/^HTTP\/1.1 (\d+)/.exec(this.heard)?.[1]) || undefined;
  }

  /** Resolves once the system has taken the bytes, or the connection has ended. */
  write(data: string | Buffer): Promise<unknown> {
    return new Promise((resolve) => this.socket.write(data, resolve));
  }

  /** Writes the head of a POST. */
  post(headers: Record<string, string | number | undefined>): Promise<unknown> {
    const { host, pathname } = new URL(this.url);
    const lines = Object.entries({ host, ...headers }).map(([name, value]) => `${name}: ${value}\r\n`);
    return this.write(`POST ${pathname} HTTP/1.1\r\n${lines.join('')}\r\n`);
  }
}
