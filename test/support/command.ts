import { spawn, type ChildProcess } from 'node:child_process';
import { HOOKLOG } from '../infra/build.js';

/** Environment variables by their full names. `undefined` takes one away. */
export type Env = Record<string, string | undefined>;

export interface CommandOptions {
  cwd: string;
  env: Env;
  stdin?: string | Buffer;
  /** Another entry file than the built `hooklog`. */
  bin?: string;
  /** A limit on its file descriptors. */
  openFiles?: number;
}

export interface Outcome {
  code: number | null;
  signal: NodeJS.Signals | null;
  stdout: string;
  stderr: string;
}

const children = new Set<ChildProcess>();
process.on('exit', () => children.forEach((child) => child.kill('SIGKILL')));

/** One run of the built `hooklog`, with its output captured and none of the caller's own settings. */
export class Command {
  stdout = '';
  stderr = '';
  running = true;
  readonly child: ChildProcess;
  readonly ended: Promise<Outcome>;

  constructor(args: string[], { cwd, env, stdin, bin = HOOKLOG, openFiles }: CommandOptions) {
    const inherited = Object.entries(process.env).filter(([name]) => !/^(HOOKLOG_|NODE_ENV$)/.test(name));
    const limited = openFiles ? ['sh', '-c', `ulimit -n ${openFiles} && exec "$@"`, 'sh'] : [];
    const [program, ...rest] = [...limited, process.execPath, bin, ...args];
    const child = spawn(program!, rest, {
      cwd,
      env: { ...Object.fromEntries(inherited), ...env },
    });
    this.child = child;
    children.add(child);
    child.stdout.setEncoding('utf8').on('data', (text: string) => (this.stdout += text));
    child.stderr.setEncoding('utf8').on('data', (text: string) => (this.stderr += text));
    // A command that fails early closes its input; its exit code tells the story.
    child.stdin.on('error', () => undefined).end(stdin);
    this.ended = new Promise((resolve, reject) => {
      child.on('error', reject).on('close', (code, signal) => {
        children.delete(child);
        this.running = false;
        resolve({ code, signal, stdout: this.stdout, stderr: this.stderr });
      });
    });
  }

  /** Waits for the end. A command that overstays is killed, which shows as `signal: 'SIGKILL'`. */
  async finish(timeoutMs = 90_000): Promise<Outcome> {
    const timer = setTimeout(() => this.child.kill('SIGKILL'), timeoutMs);
    return this.ended.finally(() => clearTimeout(timer));
  }
}
