import fc from 'fast-check';
import { describe, expect, it } from 'vitest';
import { encodeCursor } from '../../lib/store/paging.js';
import { backends, embedded, ownDeployment } from '../support/backends.js';
import { bodies, json, seeded, text } from './arbitraries.js';
import { canary, Stage } from './stage.js';
import { allStored } from './stored.js';

/** What the read token is for. A route that is added elsewhere must refuse it, or be named here on purpose. */
const READ_MODELS = /^GET \/(status|notes|groups|stuck-groups|uploads|upload-counts|deletions|pages)\b/;

/** Where in `places` a secret stands, as text, hex or base64. */
function leaks(secrets: Record<string, string>, places: Record<string, string>): string[] {
  return Object.entries(secrets).flatMap(([name, secret]) => {
    const bare = secret.replace(/^whsec_/, '');
    const forms = [bare, Buffer.from(secret).toString('hex'), Buffer.from(secret).toString('base64')];
    if (bare !== secret) forms.push(Buffer.from(bare, 'base64').toString('latin1'));
    return Object.keys(places)
      .filter((place) => forms.some((form) => places[place]!.includes(form)))
      .map((place) => `${name} in ${place}`);
  });
}

describe.each(backends)('every route of the OpenAPI document, on $name', (backend) => {
  const stage = new Stage(backend);
  const state = async () => {
    const all = await stage.everything();
    return [
      '/subscriptions',
      '/subscriptions/export',
      '/subscriptions/{id}/replays',
      '/rejected',
      '/projections',
    ].map((path) => all[`GET ${path}`]);
  };

  it('is reached by the walk, with something behind it', async () => {
    expect(stage.operations.length).toBeGreaterThan(40);
    for (const operation of stage.operations.filter(({ method }) => method === 'GET')) {
      const { status, text } = await stage.call(operation, stage.deployment.adminToken);
      expect(status, `${operation.name} needs values that exist in Stage.call: ${text}`).toBe(200);
    }
  });

  it('refuses a missing or wrong token', async () => {
    const { adminToken, readToken } = stage.deployment;
    const { token, secret } = stage.theirs.made;
    const wrong = [
      undefined,
      'undefined',
      adminToken.slice(0, -1),
      `${readToken}0`,
      adminToken.toUpperCase(),
      `${token}0`,
      secret,
    ];
    for (const operation of stage.operations) {
      for (const [n, each] of wrong.entries()) {
        expect((await stage.call(operation, each)).status, `${operation.name}, token ${n}`).toBe(401);
      }
    }
  });

  it('lets the read token read the read models, change nothing, and see no body', async () => {
    const before = await state();
    for (const operation of stage.operations) {
      const { status, text } = await stage.call(operation, stage.deployment.readToken);
      expect(status, operation.name).toBe(READ_MODELS.test(operation.name) ? 200 : 403);
      expect(leaks({ body: stage.inBodies }, { [operation.name]: text })).toEqual([]);
      if (status === 403 && operation.method === 'GET') {
        expect(
          (await stage.call({ ...operation, method: 'HEAD' }, stage.deployment.readToken)).status,
        ).not.toBe(200);
      }
    }
    expect(await state()).toEqual(before);
    expect(leaks({ body: stage.inBodies }, await stage.everything())).toEqual([
      'body in GET /events/{source}/{id}/body',
    ]);
  });

  it("lets a subscription's token reach no other subscription, and nothing else", async () => {
    const { id, token } = stage.ours.made;
    const before = await state();
    for (const operation of stage.operations) {
      expect((await stage.call(operation, token)).status, operation.name).toBe(403);
      if (!operation.path.startsWith('/subscriptions/{id}')) {
        expect((await stage.call(operation, token, { id })).status, `${operation.name} with its own id`).toBe(
          403,
        );
      } else if (operation.path.split('{').length > 2) {
        expect((await stage.call(operation, token, { id })).status, `${operation.name} of another`).toBe(404);
      } else if (operation.method === 'GET') {
        const { status, text } = await stage.call(operation, token, { id });
        expect([status, text.includes(stage.theirs.made.id)], operation.name).toEqual([200, false]);
      } else if (operation.method !== 'POST') {
        expect((await stage.call(operation, token, { id }, {})).status, operation.name).toBe(403);
      }
    }
    expect(await state()).toEqual(before);
  });

  it('shows no secret, and none stands in the logs, the metrics, the log or the store', async () => {
    const { deployment, ours, theirs } = stage;
    const secrets = {
      ...stage.secrets,
      ...Object.fromEntries(deployment.sources.map(({ name, secret }) => [name, secret])),
      adminToken: deployment.adminToken,
      readToken: deployment.readToken,
      encryptionKey: deployment.env.HOOKLOG_ENCRYPTION_KEY!,
      subscriptionSecret: theirs.made.secret,
      subscriptionToken: theirs.made.token,
      rotatedSecret: (await ours.post('rotate-secret')).secret,
    };
    const value = `${stage.secrets.subscriberAuthHeader}\n`;
    const [instance] = deployment.instances;
    const places = {
      refusal: (
        await deployment.api().call('PATCH', theirs.path, { json: { auth_header: { name: 'a', value } } })
      ).text,
      probe: JSON.stringify(await theirs.post('test')),
      ...(await stage.everything()),
      ...(await allStored(deployment)),
      metrics: await instance!.metrics(),
      logs: instance!.output,
    };
    expect(leaks(secrets, places)).toEqual([]);
    // The search does find what is there: in the log, in the quarantine, and through the one route.
    expect(leaks({ body: stage.inBodies }, places).length).toBeGreaterThanOrEqual(3);
    expect(places.logs).not.toContain(stage.inBodies);
  });

  it('answers arbitrary parameters, cursors and bodies without a 5xx, after arbitrary events', async () => {
    const { deployment, headers } = stage;
    await stage.ours.patch({ events: ['*', { type: 'note.*', where: { 'data.items.0.id': 1 } }] });
    for (const kind of ['notes', 'anynote'] as const) {
      const sent = fc.sample(bodies(kind), seeded(150));
      const answers = await Promise.all(
        sent.map((body, n) => deployment.sender(kind).post({ id: `any-${n}`, body }, { headers })),
      );
      expect(new Set(answers.map(({ status }) => status))).toEqual(new Set([200]));
    }
    await deployment.api().caughtUp();

    const cursors = fc
      .array(fc.oneof(text, fc.maxSafeInteger(), fc.nat()), { minLength: 1, maxLength: 4 })
      .map(encodeCursor);
    const valueOf = (name: string) => (name === 'cursor' ? cursors : fc.oneof(text, fc.maxSafeInteger()));
    const faults: string[] = [];
    // Deleting comes last, so that the others find their subscription.
    for (const operation of stage.operations.toSorted(
      (a, b) => +(a.method === 'DELETE') - +(b.method === 'DELETE'),
    )) {
      const { parameters, bodyFields } = operation;
      const queries = parameters.map(({ name }) =>
        fc.record({ [name]: valueOf(name) }).map((query) => ({ query, body: undefined })),
      );
      // Arbitrary text is never a URL or an address to call.
      const fields = bodyFields.filter((name) => name !== 'url');
      const payloads = fields.map((name) =>
        fc
          .record({ [name]: fc.oneof(json, fc.array(json, { maxLength: 2 })) })
          .map((body) => ({ query: {}, body })),
      );
      const cases = [...queries, ...payloads].flatMap((each) => fc.sample<any>(each, seeded(12)));
      await Promise.all(
        [{ query: {} }, ...cases].map(async ({ query, body }) => {
          const { status, text } = await stage.call(operation, deployment.adminToken, query, body);
          if (status >= 500) faults.push(`${operation.name} ${JSON.stringify({ query, body })}: ${text}`);
        }),
      );
    }
    expect(faults).toEqual([]);
    await deployment.api().caughtUp();
    expect(deployment.instances[0]!.logs().filter(({ level }) => level === 'error')).toEqual([]);
  });
});

it('names a faulty secret setting without showing its value', async () => {
  const names = [
    'ADMIN_TOKEN',
    'READ_TOKEN',
    'ENCRYPTION_KEY',
    'DATABASE_URL',
    'SMTP_URL',
    'SOURCE_NOTES_SECRET',
    'SOURCE_NOTES_AUTH_HEADER',
  ];
  const urls = ['SOURCE_NOTES_API_URL', 'ADMIN_URL', 'SCHEMA_REGISTRY_URL', 'SINK_URL'];
  const secret = canary('secret');
  const env = Object.fromEntries([
    ...names.map((name) => [`HOOKLOG_${name}`, `${secret} ${name}!`]),
    ...urls.map((name) => [`HOOKLOG_${name}`, `htps://user:${secret}@127.0.0.1`]),
  ]);
  const { code, stdout, stderr } = await ownDeployment(embedded, { env }).cli(['status']);
  expect(code).toBe(1);
  for (const name of [...names, ...urls]) expect(stderr).toContain(`HOOKLOG_${name} `);
  expect(stdout + stderr).not.toContain(secret);
});
