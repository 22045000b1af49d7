// A child process for users' code, seen from its parent. This guards against mistakes, and is no sandbox.
import { fork, type ChildProcess } from 'node:child_process';
import { once } from 'node:events';
import type { Readable } from 'node:stream';
import { text } from 'node:stream/consumers';
import { describeError } from '../errors.js';
import { Client, type Methods } from '../rpc.js';
import { REASON_FD } from './watchdog.js';

/** What Node, OpenSSL and PostgreSQL's driver need in order to run and to connect. None holds a secret. */
const INHERITED =
  /^(PATH|HOME|USER|TMPDIR|TEMP|TMP|SYSTEMROOT|LD_LIBRARY_PATH|NODE_(ENV|OPTIONS|EXTRA_CA_CERTS|TLS_REJECT_UNAUTHORIZED)|SSL_CERT_(FILE|DIR)|OPENSSL_CONF|PG(HOST|PORT|USER|DATABASE|SSLMODE|PASSFILE|OPTIONS))$/i;

/** It ends when its parent does. */
export interface Child<Of extends Methods<Of>> {
  client: Client<Of>;
  /** Resolves with the reason once the process has ended. */
  ended: Promise<string>;
  kill: () => void;
}

/** The time zone is fixed, so that code which uses dates gives the same result on every machine. */
function childEnvironment(): NodeJS.ProcessEnv {
  const inherited = Object.entries(process.env).filter(([name]) => INHERITED.test(name));
  return { ...Object.fromEntries(inherited), TZ: 'UTC' };
}

async function reasonForEnd(child: ChildProcess): Promise<string> {
  const [told, [code, signal]] = await Promise.all([
    text(child.stdio[REASON_FD] as Readable),
    once(child, 'exit') as Promise<[number | null, string | null]>,
  ]);
  if (told !== '') return told;
  return signal === null
    ? `its process ended with code ${code}`
    : `its process was ended by ${signal}, which can mean that memory ran out`;
}

/** `main` must call `serveParent`. */
export function startChild<Of extends Methods<Of>>(main: URL, memoryBytes: number): Child<Of> {
  const child = fork(main, [], {
    env: childEnvironment(),
    // The heap is as for hooklog's own threads. Near the limit, V8 collects garbage before the watchdog counts it.
    execArgv: [
      `--max-old-space-size=${Math.floor(memoryBytes / 2 ** 20)}`,
      '--max-semi-space-size=32',
      '--heap-growing-percent=200',
    ],
    serialization: 'advanced',
    stdio: ['ignore', 'inherit', 'inherit', 'ipc', 'pipe'],
  });
  const client = new Client<Of>({
    // A message to a process that has ended is lost, and `ended` then fails the call.
    send: (message) => child.send(message, () => undefined),
    listen: (listener) => child.on('message', listener),
  });
  const ended = reasonForEnd(child).catch(describeError);
  void ended.then((reason) => client.end(reason));
  return { client, ended, kill: () => void child.kill('SIGKILL') };
}
