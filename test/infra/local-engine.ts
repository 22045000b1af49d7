import { mkdirSync, mkdtempSync, readdirSync, readFileSync, rmSync, statSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { expect, onTestFinished } from 'vitest';
import { HOOKLOG, ROOT } from './build.js';
import { freeListeners, startChild } from './child.js';
import { run } from './tools.js';

const dockerfile = readFileSync(join(ROOT, 'Dockerfile'), 'utf8')
  .split(/^FROM /m)
  .at(-1)
  .replaceAll('\\\n', '');

/** The arguments of an instruction in the Dockerfile's last stage. */
export const instruction = (name) => new RegExp(`^${name} (.*)`, 'm').exec(dockerfile)[1];

const imageEnvironment = Object.fromEntries(
  instruction('ENV')
    .split(/ +/)
    .map((pair) => pair.split('=')),
);

/**
 * Stands in for a Docker engine. A container's command runs as a local process with the container's
 * environment; only paths and addresses are translated, and only for the volumes that it mounts.
 */
export class LocalEngine {
  root = mkdtempSync(join(tmpdir(), 'hooklog-compose-'));
  /** Local addresses, by the ones on Compose's network. */
  addresses = {};

  constructor() {
    onTestFinished(() => rmSync(this.root, { recursive: true, force: true }));
  }

  translate(service, text) {
    if (!text.startsWith('/')) return this.addresses[text] ?? text;
    if (text.startsWith('/app/')) return join(ROOT, text.slice('/app/'.length));
    const mounts = service.volumes.map(({ target }) => target);
    for (const target of mounts) mkdirSync(join(this.root, target), { recursive: true });
    const mounted = mounts.some(
      (target) => `${text}/`.startsWith(`${target}/`) || target.startsWith(`${text}/`),
    );
    return join(this.root, mounted ? '' : 'read-only', text);
  }

  /** The program, arguments and options for a command in this container. */
  process(service, [program, ...args], extra = {}) {
    const environment = Object.entries({ ...imageEnvironment, ...service.environment });
    const env = Object.fromEntries(
      environment.map(([name, value]) => [name, this.translate(service, value)]),
    );
    const start = { node: [], hooklog: [HOOKLOG] }[program];
    const options = { cwd: this.root, env: { ...env, ...extra } };
    return [process.execPath, [...start, ...args.map((arg) => this.translate(service, arg))], options];
  }

  async runOnce(service) {
    return (await run(...this.process(service, service.entrypoint))).stdout;
  }

  /** Starts a container, and waits until its health check passes. */
  async up(name, service, extra) {
    const listen = await freeListeners();
    const exec = (command) => this.process(service, command, { ...extra, ...listen });
    const check = () => run(...exec(service.healthcheck.test.slice(1)));
    await expect(check()).rejects.toMatchObject({ code: 1 });
    const child = startChild(...exec([...JSON.parse(instruction('ENTRYPOINT')), ...service.command]));
    onTestFinished(() => child.end('SIGKILL'));
    await child.until(`${name} to be healthy`, check);
    const published = service.ports?.map(({ target }) => {
      const setting = Object.keys(listen).find((each) => imageEnvironment[each] === `0.0.0.0:${target}`);
      return `http://${listen[setting]}`;
    });
    return { child, exec, url: published?.[0] };
  }

  read(service, setting) {
    return readFileSync(this.translate(service, service.environment[setting]), 'utf8');
  }

  secrets() {
    const files = readdirSync(this.root, { recursive: true }).map((name) => join(this.root, name));
    return files
      .filter((path) => statSync(path).isFile())
      .map((path) => ({
        value: readFileSync(path, 'utf8'),
        mode: statSync(path).mode & 0o777,
      }));
  }
}
