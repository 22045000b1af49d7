import { readFile, writeFile } from 'node:fs/promises';
import { userInfo } from 'node:os';
import { join } from 'node:path';
import { Agent, request } from 'undici';
import { afterAll, beforeAll, describe, expect, it, onTestFinished } from 'vitest';
import { ROOT } from '../infra/build.js';
import { type Child, freePort, startChild } from '../infra/child.js';
import { lacks } from '../infra/tools.js';
import { Deployment } from '../support/deployment.js';
import { bytesOf, created, newEventId, type Webhook } from '../support/events.js';
import type { Instance } from '../support/instance.js';
import { readLog } from '../support/log.js';
import { Sender } from '../support/sender.js';
import { repeatDuring } from '../support/wait.js';
import { type Certificates, makeCertificates } from './certificates.js';

const BODY_LIMIT = 5 * 1024 * 1024;

describe.skipIf(lacks('nginx', 'openssl'))('behind deploy/nginx/hooklog.conf', () => {
  let deployment: Deployment;
  let ingests: Instance[];
  let certificates: Certificates;
  let nginx: Child;
  let dispatcher: Agent;
  let origin: string;

  async function post(event: Webhook, path = '/webhooks/notes') {
    const signer = new Sender(() => origin, deployment.sources[0]!);
    const headers = { ...signer.headersFor(event), x_team_key: 'open sesame' };
    const answer = await request(origin + path, {
      method: 'POST',
      headers,
      body: bytesOf(event),
      dispatcher,
    });
    await answer.body.dump();
    return answer;
  }

  const stored = async () => new Map((await readLog(deployment)).map(({ id, body }) => [id, body]));

  beforeAll(async () => {
    deployment = new Deployment({ env: { HOOKLOG_SOURCE_NOTES_AUTH_HEADER: 'x_team_key: open sesame' } });
    ingests = [await deployment.start(['ingest']), await deployment.start(['ingest'])];
    certificates = await makeCertificates();
    const { folder, cert, key, ca } = certificates;
    origin = `https://127.0.0.1:${await freePort()}`;
    dispatcher = new Agent({ connect: { ca: await readFile(ca) } });

    let site = await readFile(join(ROOT, 'deploy/nginx/hooklog.conf'), 'utf8');
    for (const [example, ours] of Object.entries({
      'listen 443': `listen ${new URL(origin).host}`,
      '127.0.0.1:8080': new URL(ingests[0]!.ingestUrl).host,
      '127.0.0.1:8090': new URL(ingests[1]!.ingestUrl).host,
      '/etc/ssl/hooklog/cert.pem': cert,
      '/etc/ssl/hooklog/key.pem': key,
    })) {
      expect(site).toContain(example);
      site = site.replace(example, ours);
    }
    const temporary = ['client_body', 'proxy', 'fastcgi', 'uwsgi', 'scgi'].map((n) => `${n}_temp_path ${n};`);
    await writeFile(
      join(folder, 'nginx.conf'),
      `daemon off; master_process off; pid nginx.pid; error_log stderr;
       ${userInfo().uid === 0 ? 'user root;' : ''} events {}
       http { access_log off; ${temporary.join(' ')}\n${site} }`,
    );
    nginx = startChild('nginx', ['-e', 'stderr', '-p', folder, '-c', 'nginx.conf']);
    await nginx.until('nginx to listen', async () => (await post(created({ id: 1 }))).statusCode === 200);
  });

  afterAll(async () => {
    await dispatcher?.close();
    await nginx?.end('SIGTERM');
    await certificates?.remove();
    await deployment.close();
  });

  it('stores a body at the limit byte for byte, and refuses one byte more', async () => {
    const largest = { id: newEventId(), body: Buffer.alloc(BODY_LIMIT, '\xff\r\n', 'latin1') };
    expect((await post(largest)).statusCode).toBe(200);
    expect((await stored()).get(largest.id)?.equals(largest.body)).toBe(true);
    expect((await post({ id: newEventId(), body: Buffer.alloc(BODY_LIMIT + 1) })).statusCode).toBe(413);
  });

  it.each([
    ['/webhooks/notes/', 200],
    ['//webhooks//notes', 200],
    ['/webhooks/notes?from=provider', 200],
    ['/webhooks', 404],
    ['/readyz', 404],
  ])('answers %s with %i, never with a redirect', async (path, status) => {
    expect((await post(created({ id: 2 }), path)).statusCode).toBe(status);
  });

  it('takes every request at its first attempt while one process restarts and the other is killed', async () => {
    const sent: string[] = [];
    const sendOne = async () => {
      const event = created({ id: 3 });
      expect((await post(event)).statusCode).toBe(200);
      sent.push(event.id);
    };
    await repeatDuring(
      async () => {
        await ingests[0]!.restart();
        await ingests[1]!.kill();
        await ingests[1]!.launch();
      },
      () => Promise.all([sendOne(), sendOne(), sendOne()]),
    );
    expect([...(await stored()).keys()]).toEqual(expect.arrayContaining(sent));
  });

  it('answers 503 with Retry-After while hooklog is down, and 200 as soon as it is back', async () => {
    onTestFinished(async () => void (await ingests[1]!.launch()));
    await Promise.all(ingests.map((ingest) => ingest.kill()));
    const event = created({ id: 4 });
    expect(await post(event)).toMatchObject({ statusCode: 503, headers: { 'retry-after': '5' } });
    await ingests[0]!.launch();
    expect((await post(event)).statusCode).toBe(200);
  });
});
