import { request } from 'undici';
import { Command, type CommandOptions, type Env, type Outcome } from './command.js';
import { Hopeless, waitFor } from './wait.js';

/** The route to wait for after a launch, or `nothing`. */
export type Until = '/readyz' | '/healthz' | 'nothing';

/** One `hooklog start` process. It keeps its ports, settings and output across restarts. */
export class Instance {
  readonly ingestUrl: string;
  readonly adminUrl: string;
  private readonly runs: Command[] = [];
  private readonly endedOnPurpose = new Set<Command>();

  constructor(
    readonly services: string[],
    private readonly options: CommandOptions,
  ) {
    this.ingestUrl = `http://${options.env.HOOKLOG_INGEST_LISTEN}`;
    this.adminUrl = `http://${options.env.HOOKLOG_ADMIN_LISTEN}`;
  }

  get running(): boolean {
    return this.runs.at(-1)?.running ?? false;
  }

  get pid(): number | undefined {
    return this.current.child.pid;
  }

  /** All that it has written to stdout and stderr. */
  get output(): string {
    return this.runs.map((run) => run.stdout + run.stderr).join('');
  }

  /** Whether it ever ended without being told to. */
  get crashed(): boolean {
    return this.runs.some((run) => !run.running && !this.endedOnPurpose.has(run));
  }

  runsService(service: string): boolean {
    return this.services.length === 0 || this.services.includes(service);
  }

  async metrics(): Promise<string> {
    return (await request(`${this.adminUrl}/metrics`, { reset: true })).body.text();
  }

  /** The JSON lines on its stdout. */
  logs(): Record<string, unknown>[] {
    return this.runs
      .flatMap((run) => run.stdout.split('\n').slice(0, -1))
      .filter((line) => line.startsWith('{'))
      .map((line) => JSON.parse(line) as Record<string, unknown>);
  }

  /** Starts it, or starts it again after `stop` or `kill`. Settings in `env` stay for later launches. */
  async launch({ until = '/readyz', env }: { until?: Until; env?: Env } = {}): Promise<this> {
    if (this.running) throw new Error(`${this.describe()} is running already`);
    this.options.env = { ...this.options.env, ...env };
    const run = new Command(['start', ...this.services], this.options);
    this.runs.push(run);
    if (until === 'nothing') return this;
    for (const url of this.runsService('ingest') ? [this.adminUrl, this.ingestUrl] : [this.adminUrl]) {
      await waitFor(`${url}${until}`, async () => {
        if (!run.running) throw new Hopeless(`It ended while starting: ${this.describe()}`);
        const { statusCode, body } = await request(url + until, { reset: true });
        const text = await body.text();
        if (statusCode !== 200) throw new Error(`${statusCode} ${text} from ${this.describe()}`);
        return true;
      });
    }
    return this;
  }

  /** SIGTERM, and SIGKILL if it has not ended after `timeoutMs`. */
  async stop(timeoutMs = 45_000): Promise<Outcome> {
    this.thaw();
    return this.end('SIGTERM').finish(timeoutMs);
  }

  async kill(): Promise<Outcome> {
    return this.end('SIGKILL').ended;
  }

  async restart(env?: Env): Promise<this> {
    await this.stop();
    return this.launch({ env });
  }

  freeze(): void {
    this.current.child.kill('SIGSTOP');
  }

  thaw(): void {
    this.current.child.kill('SIGCONT');
  }

  /** Its command line and last output, for failure messages. */
  describe(): string {
    return `\`hooklog start ${this.services.join(' ')}\`\n${this.output.slice(-3000)}`;
  }

  private get current(): Command {
    const run = this.runs.at(-1);
    if (!run) throw new Error('It has not been launched');
    return run;
  }

  private end(signal: NodeJS.Signals): Command {
    const run = this.current;
    if (run.running) this.endedOnPurpose.add(run);
    run.child.kill(signal);
    return run;
  }
}
