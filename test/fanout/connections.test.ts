import { once } from 'node:events';
import { readFileSync } from 'node:fs';
import { createServer } from 'node:https';
import type { AddressInfo } from 'node:net';
import { join } from 'node:path';
import type { TLSSocket } from 'node:tls';
import { expect, onTestFinished, test } from 'vitest';
import { socketsEach } from '../../services/fanout/delivery/sockets.js';
import { ROOT } from '../infra/build.js';
import { lacks, run } from '../infra/tools.js';
import { makeCertificates } from '../secure/certificates.js';
import { embedded, ownDeployment } from '../support/backends.js';
import { ALLOW_LOOPBACK } from '../support/subscriber.js';
import { waitFor } from '../support/wait.js';
import { idsOf, notes, subscribe, subscriber } from './helpers.js';

async function call(urls: string[], { times = 1, env = {} }) {
  const args = ['--expose-gc', join(ROOT, 'test/fanout/caller.js'), String(times), ...urls];
  return JSON.parse((await run(process.execPath, args, { env })).stdout);
}

test.skipIf(lacks('openssl'))(
  "a certificate must be trusted and be for the URL's name, not for the address that was checked",
  async () => {
    const { ca, otherCa, cert, key, remove } = await makeCertificates('DNS:team.test,IP:127.0.0.1');
    onTestFinished(remove);
    const asked: unknown[] = [];
    const server = createServer({ cert: readFileSync(cert), key: readFileSync(key) }, (request, response) => {
      asked.push([(request.socket as TLSSocket).servername, request.headers.host]);
      response.end();
    });
    await once(server.listen(0, '127.0.0.1'), 'listening');
    onTestFinished(() => void server.close());
    const { port } = server.address() as AddressInfo;
    const [named, misnamed] = [`https://team.test:${port}/`, `https://other.test:${port}/`];

    expect(await call([named, misnamed], { env: { NODE_EXTRA_CA_CERTS: ca } })).toMatchObject([
      { status: 200 },
      { status: null, error: expect.stringMatching(/other\.test\. is not in the cert's altnames/) },
    ]);
    expect(await call([named], { env: { NODE_EXTRA_CA_CERTS: otherCa } })).toMatchObject([
      { status: null, error: expect.stringMatching(/unable to verify/) },
    ]);
    expect(asked).toEqual([['team.test', `team.test:${port}`]]);
  },
);

test('memory stays flat against answers that never end', async () => {
  const block = Buffer.alloc(65_536, 'x');
  const endless = await subscriber((_, response) => {
    const pour = () => {
      while (response.write(block));
    };
    response.on('drain', pour);
    pour();
  });
  const [first, , last] = await call(Array(3).fill(endless.url), { times: 100 });
  expect([endless.receipts.length, last.status]).toEqual([300, 200]);
  // Keeping no more than the start of each answer would take over 6 MB.
  expect(last.bytesInUse - first.bytesInUse).toBeLessThan(3 * 2 ** 20);
});

test.each([
  [[32, 32, 36], Infinity],
  [[32, 1024, 1], 64],
  [[32, 32, 32, 32], 16],
  [Array(101).fill(32), 1],
])('100 sockets are shared so that those who ask for little get it all (%#)', (wanted, each) => {
  expect(socketsEach(wanted, 100)).toBe(each);
});

test.skipIf(process.platform !== 'linux')(
  'subscribers that hang use up neither the files of ingest nor the sockets of another subscriber',
  async () => {
    const hooklog = ownDeployment(embedded, { env: ALLOW_LOOPBACK });
    const instance = await hooklog.start([], { openFiles: 400 });
    const [stuck, team] = [await subscriber(() => undefined), await subscriber()];
    const terms = { max_in_flight: 128, timeout_seconds: 300 };
    const hanging = [await subscribe(hooklog, 'notes', stuck.url, terms)];
    const events = notes(150);
    await hooklog.sender().deliver(events);
    await stuck.received(128);

    // Together they ask for 1,568 of the 200 sockets, and get 8 each.
    while (hanging.length < 12) hanging.push(await subscribe(hooklog, 'notes', stuck.url, terms));
    const healthy = await subscribe(hooklog, 'notes', team.url);
    const later = notes(150, 1000);
    await hooklog.sender().deliver(later);
    const attempts = [{ response_status: 200 }];
    expect(await healthy.settled()).toMatchObject(Array(150).fill({ attempts }));
    await waitFor('each to have its share', () => stuck.open === 12 * 8);
    expect(instance.output).toContain('max_in_flight is held to 8');
    expect(await hanging[0]!.show()).toMatchObject({ backlog: 300, last_error: null });
    expect(team.ids).toEqual(idsOf(later));
    await instance.kill();
  },
);
