import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, it, onTestFinished } from 'vitest';
import { ROOT } from './infra/build.js';
import { instruction, LocalEngine } from './infra/local-engine.js';
import { startPostgres } from './infra/postgres.js';
import { servers } from './infra/servers.js';
import { lacks, run } from './infra/tools.js';
import { Api } from './support/api.js';
import { created, deleted, newEventId, ready, upload } from './support/events.js';
import { Sender } from './support/sender.js';
import { dropNamespace, withDatabase } from './support/servers.js';

/** The file as Compose reads it, with only these variables set. */
async function compose(variables = {}) {
  const args = ['--env-file=/dev/null', 'config', '--format=json'];
  const { stdout, stderr } = await run('docker-compose', args, {
    cwd: ROOT,
    env: { PATH: process.env.PATH, HOME: process.env.HOME, ...variables },
  });
  expect(stderr).toBe('');
  const { secrets, ...others } = JSON.parse(stdout).services;
  const hooklogs = Object.entries(others).filter(([, { build }]) => build);
  return { secrets, others, hooklogs };
}

describe.skipIf(lacks('docker-compose'))('docker-compose.yml', () => {
  it('checks the health of every container, restarts it, and publishes on loopback only', async () => {
    const { others } = await compose();
    for (const [name, service] of Object.entries(others)) {
      expect(service, name).toMatchObject({
        restart: 'unless-stopped',
        healthcheck: { test: expect.any(Array) },
      });
      for (const port of service.ports ?? []) expect(port.host_ip, name).toBe('127.0.0.1');
    }
    const targets = (service) => service.volumes.map(({ target }) => target);
    expect(targets(others.kafka)).toContain(others.kafka.environment.KAFKA_LOG_DIRS);
    expect(targets(others.postgres)).toContain('/var/lib/postgresql/data');
  });

  it('runs one service a container, unprivileged, on folders that its user owns', async () => {
    const { secrets, hooklogs } = await compose();
    expect(instruction('USER')).toMatch(/^[1-9]\d*:/);
    for (const [name, service] of hooklogs) {
      expect(service).toMatchObject({ command: ['start', name], read_only: true, cap_drop: ['ALL'] });
      expect(service.user).toBeUndefined();
    }
    for (const { target } of secrets.volumes) expect(instruction('RUN').split(' ')).toContain(target);
  });

  it('holds no secret, and gives ingest none but those of the sources', async () => {
    const { others } = await compose();
    const settings = Object.values(others).flatMap(({ environment }) => Object.keys(environment));
    expect(settings.filter((name) => /(SECRET|TOKEN|PASSWORD|KEY|DATABASE_URL)$/.test(name))).toEqual([]);
    expect(others.ingest.volumes.map(({ source }) => source)).toEqual(['source-secrets']);
  });

  it('lets only the containers that use the admin token or the encryption key read it', async () => {
    const { others } = await compose();
    const readersOf = (setting) => {
      const mount = others.api.volumes.find(({ target }) =>
        others.api.environment[setting].startsWith(target),
      );
      const reads = (name) => others[name].volumes?.some(({ source }) => source === mount.source);
      return Object.keys(others).filter(reads).sort();
    };
    expect(readersOf('HOOKLOG_ADMIN_TOKEN_FILE')).toEqual(['api']);
    expect(readersOf('HOOKLOG_ENCRYPTION_KEY_FILE')).toEqual(['api', 'fanout']);
  });

  it('generates private secrets once, and other ones for another installation', async () => {
    const { secrets } = await compose();
    const [one, another] = [new LocalEngine(), new LocalEngine()];
    const printed = await one.runOnce(secrets);
    const first = one.secrets();
    await one.runOnce(secrets);
    await another.runOnce(secrets);

    expect(one.secrets()).toEqual(first);
    expect(new Set(first.map(({ mode }) => mode))).toEqual(new Set([0o600]));
    for (const secret of first) {
      expect(another.secrets()).not.toContainEqual(secret);
      expect(printed).not.toContain(secret.value);
    }
  });

  it("takes a provider's secret in place of the generated one, and keeps it", async () => {
    const engine = new LocalEngine();
    const { secrets, others } = await compose();
    await engine.runOnce(secrets);
    await engine.runOnce((await compose({ HOOKLOG_SOURCE_NOTES_SECRET: 'whsec_new whsec_old' })).secrets);
    await engine.runOnce(secrets);
    expect(engine.read(others.ingest, 'HOOKLOG_SOURCE_NOTES_SECRET_FILE')).toBe('whsec_new whsec_old');
  });

  it.skipIf(!servers?.registryUrl || lacks('initdb'))(
    "carries an upload from ingest to the API, with each container's command run as a local process",
    async () => {
      const { secrets, others, hooklogs } = await compose();
      const engine = new LocalEngine();
      await engine.runOnce(secrets);
      const postgres = await startPostgres({
        password: engine.read(others.postgres, 'POSTGRES_PASSWORD_FILE'),
      });
      onTestFinished(postgres.close);
      const database = { ...servers, databaseUrl: postgres.url };
      await withDatabase(database, (client) =>
        client.query(`CREATE DATABASE ${others.postgres.environment.POSTGRES_DB}`),
      );
      const registry = new URL(others.registry.environment.SCHEMA_REGISTRY_LISTENERS);
      engine.addresses = {
        [new URL(others.kafka.environment.KAFKA_ADVERTISED_LISTENERS).host]: servers.kafkaBrokers,
        [`http://registry:${registry.port}`]: servers.registryUrl,
        'postgres:5432': `127.0.0.1:${postgres.port}`,
      };
      // Again, now that the database has an address.
      await engine.runOnce(secrets);
      const namespace = newEventId();
      onTestFinished(() => dropNamespace(database, namespace));

      const up = async ([name, service]) => [
        name,
        await engine.up(name, service, { HOOKLOG_NAMESPACE: namespace }),
      ];
      const containers = Object.fromEntries(await Promise.all(hooklogs.map(up)));
      const secret = engine.read(others.ingest, 'HOOKLOG_SOURCE_NOTES_SECRET_FILE');
      const sender = new Sender(() => containers.ingest.url, { name: 'notes', kind: 'notes', secret });
      const api = new Api(() => containers.api.url, engine.read(others.api, 'HOOKLOG_ADMIN_TOKEN_FILE'));
      await sender.send(
        ...upload('handbook', 1, 2),
        ready('handbook', [1, 2]),
        created({ id: 3 }),
        deleted([3]),
      );
      // This waits for every consumer that hooklog has, so it fails if the file lacks a container for one.
      await api.caughtUp();

      expect(await api.note(1)).toMatchObject({ title: 'Handbook (1/2)', status: 'ready' });
      expect(await api.group('handbook')).toMatchObject({ state: 'ready', ready: 2 });
      expect(await api.list('/deletions')).toMatchObject([{ id: 3 }]);
      const { stdout } = await run(...containers.api.exec(['hooklog', 'status', '--json']));
      expect(JSON.parse(stdout).caught_up).toBe(true);
      for (const [name, { child }] of Object.entries(containers)) {
        expect(await child.end('SIGTERM'), `${name}: ${child.output()}`).toBe(0);
        for (const { value } of engine.secrets()) expect(child.output(), name).not.toContain(value);
      }
      expect(existsSync(join(engine.root, 'read-only'))).toBe(false);
    },
  );
});
