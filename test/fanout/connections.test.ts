import { once } from 'node:events';
import { readFileSync } from 'node:fs';
import { createServer } from 'node:https';
import type { AddressInfo } from 'node:net';
import { join } from 'node:path';
import type { TLSSocket } from 'node:tls';
import { expect, onTestFinished, test } from 'vitest';
import { ROOT } from '../infra/build.js';
import { lacks, run } from '../infra/tools.js';
import { makeCertificates } from '../secure/certificates.js';
import { subscriber } from './helpers.js';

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
