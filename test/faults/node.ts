import { readFileSync } from 'node:fs';
import { setTimeout as delay } from 'node:timers/promises';
import type { Instance } from '../support/instance.js';
import { Hopeless } from '../support/wait.js';
import type { Findings } from './findings.js';

const RESTART_MS = 1000;
const GIVE_UP_MS = 120_000;
const AIM_MS = 1500;
/** Fan-out stops sending this long before its lease ends, so a shorter freeze cannot leave it with a stale request. */
const LONG_FREEZE_MS = 2000;

/** One hooklog process, with what systemd or Kubernetes would do for it. */
export class Node {
  /** Whether it has started and has not been told to end. */
  up = false;
  /** When it woke from each long freeze. */
  readonly thaws: number[] = [];
  private frozenAt = Infinity;
  private frozenChildren: number[] = [];

  constructor(
    readonly name: string,
    readonly instance: Instance,
    readonly services: string[],
    /** Whether it has a write to the store under way. */
    private readonly isWriting: () => Promise<boolean>,
  ) {}

  /** Starts it, again and again while it refuses to start because a server that it needs is unreachable. */
  async start(): Promise<void> {
    for (const deadline = Date.now() + GIVE_UP_MS; !this.up;) {
      try {
        await this.instance.launch({ until: '/healthz' });
        this.up = true;
      } catch (error) {
        if (!(error instanceof Hopeless) || Date.now() > deadline) throw error;
        await delay(RESTART_MS);
      }
    }
  }

  /** Also freezes its children, in which users' projections run. */
  freeze(): void {
    const { pid } = this.instance;
    this.frozenAt = Date.now();
    this.instance.freeze();
    this.frozenChildren =
      readFileSync(`/proc/${pid}/task/${pid}/children`, 'utf8').match(/\d+/g)?.map(Number) ?? [];
    for (const child of this.frozenChildren) process.kill(child, 'SIGSTOP');
  }

  thaw(): void {
    if (this.up && Date.now() >= this.frozenAt + LONG_FREEZE_MS) this.thaws.push(Date.now());
    this.frozenAt = Infinity;
    for (const child of this.frozenChildren.splice(0)) process.kill(child, 'SIGCONT');
    this.instance.thaw();
  }

  /** Freezes it, inside a transaction if one comes soon. Returns whether it did. */
  async freezeMidBatch(): Promise<boolean> {
    for (const deadline = Date.now() + AIM_MS; ; await delay(7)) {
      this.freeze();
      if (await this.isWriting().catch(() => false)) return true;
      if (Date.now() > deadline) return false;
      this.thaw();
    }
  }

  /** Its children must notice, and end by themselves. */
  async kill(): Promise<void> {
    this.up = false;
    const ended = this.instance.kill();
    this.thaw();
    await ended;
  }

  async stop(findings: Findings): Promise<void> {
    this.up = false;
    const { code, signal } = await this.instance.stop();
    if (code !== 0) findings.add('SIGTERM did not end in exit code 0', `${this.name}: ${code ?? signal}`);
  }

  /** Nothing but a fault may end a process that has started. */
  noticeCrash(findings: Findings): void {
    if (!this.up || this.instance.running) return;
    this.up = false;
    findings.add('a process ended by itself', `${this.name}: ${this.instance.output.slice(-1000)}`);
  }
}
