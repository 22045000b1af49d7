import { spawn } from 'node:child_process';
import { randomInt } from 'node:crypto';
import { createSocket } from 'node:dgram';
import { once } from 'node:events';
import { createServer } from 'node:net';
import { Hopeless, waitFor } from '../support/wait.js';

export interface Child {
  readonly pid: number;
  /** The end of what it has printed. */
  output(): string;
  /** Whether it has printed the `marker` it was started with. */
  printedMarker(): boolean;
  /** Polls until the check gives true. Fails with the output if the process ends first. */
  until(what: string, check: () => boolean | Promise<boolean>): Promise<void>;
  /** Sends the signal and waits for the exit code, which is null when the signal ended it. */
  end(signal: NodeJS.Signals): Promise<number | null>;
}

export interface ChildOptions {
  cwd?: string;
  env?: NodeJS.ProcessEnv;
  uid?: number;
  gid?: number;
  /** Text to watch the output for, however much follows it. */
  marker?: string;
  /** What the process gets when this one dies first. */
  orphanSignal?: 'KILL' | 'QUIT';
}

const OUTPUT_KEPT = 16_384;

/**
 * Starts a process that cannot outlive this one, even after `kill -9`: a watcher in the child's own
 * process group waits for our end of a pipe to close, then signals that group. The shell replaces
 * itself with the command, so `pid` is the command's.
 */
export function startChild(command: string, args: string[], options: ChildOptions = {}): Child {
  const { marker, orphanSignal = 'KILL', ...spawnOptions } = options;
  const script = `exec 3<&0; (read -r _ <&3; kill -${orphanSignal} 0) >/dev/null 2>&1 & exec "$@" </dev/null 3<&-`;
  const child = spawn('/bin/sh', ['-c', script, 'sh', command, ...args], { ...spawnOptions, detached: true });
  let output = '';
  let ended = false;
  let marked = false;
  for (const stream of [child.stdout, child.stderr]) {
    stream.setEncoding('utf8').on('data', (text: string) => {
      output += text;
      marked ||= marker !== undefined && output.includes(marker);
      output = output.slice(-OUTPUT_KEPT);
    });
  }
  const closed = new Promise<number | null>((resolve) => {
    child.on('error', (error) => (output += error.message));
    child.on('close', (code) => {
      ended = true;
      resolve(code);
    });
  });
  return {
    pid: child.pid!,
    output: () => output,
    printedMarker: () => marked,
    async until(what, check) {
      try {
        await waitFor(what, () => {
          if (ended) throw new Hopeless(`${command} ended while waiting for ${what}`);
          return check();
        });
      } catch (error) {
        throw new Error(`${(error as Error).message}\n${output}`, { cause: error });
      }
    },
    end(signal) {
      child.kill(signal);
      return closed;
    },
  };
}

/**
 * A free loopback port from below the kernel's ephemeral range, so that no outgoing connection takes it
 * while its server is starting or stopped. The UDP port of the same number stays bound until this process
 * ends, which keeps it from being handed out again, here or in a test file that runs beside this one.
 */
export async function freePort(): Promise<number> {
  for (;;) {
    const port = randomInt(12_000, 32_000);
    const claim = createSocket('udp4').bind(port, '127.0.0.1').unref();
    try {
      await once(claim, 'listening');
      const server = createServer().listen(port, '127.0.0.1');
      await once(server, 'listening');
      await once(server.close(), 'close');
      return port;
    } catch (error) {
      claim.close();
      if ((error as NodeJS.ErrnoException).code !== 'EADDRINUSE') throw error;
    }
  }
}

/** The settings that give one hooklog process ports of its own. */
export async function freeListeners(): Promise<Record<string, string>> {
  return {
    HOOKLOG_INGEST_LISTEN: `127.0.0.1:${await freePort()}`,
    HOOKLOG_ADMIN_LISTEN: `127.0.0.1:${await freePort()}`,
  };
}
