import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import openapiTS, { astToString } from 'openapi-typescript';
import ts from 'typescript';
import { expect, test } from 'vitest';
import { ROOT } from '../infra/build.js';
import { embedded, ownDeployment } from '../support/backends.js';

const TYPES = join(ROOT, 'services/console/app/api/types.ts');

/** What the console takes each route's answer for. */
const ANSWERS = {
  'get /status 200': 'Status',
  'get /projections 200': 'List<Consumer>',
  'get /dead-letters 200': 'List<DeadLetter>',
  'get /sources 200': 'List<Source>',
  'get /activity 200': 'Activity',
  'get /uploads 200': 'List<Upload>',
  // The document does not name its keys.
  'get /upload-counts 200': 'Partial<UploadCounts>',
  'get /groups/{group_id}/parts 200': 'List<Part>',
  'get /notes/{id} 200': 'Note',
  'get /rejected 200': 'List<RejectedRequest>',
  'post /rejected/retry 200': 'Retried',
  'get /events 200': 'List<LoggedEvent>',
  'get /events/tail 200': 'Tail',
  'get /event-types 200': 'List<EventType>',
  'get /events/{source}/{id} 200': 'EventDetail',
  'get /events/{source}/{id}/deliveries 200': 'List<EventDelivery>',
  'get /subscriptions 200': 'List<Subscription>',
  'post /subscriptions 201': 'Created',
  'get /subscriptions/{id} 200': 'Subscription',
  'post /subscriptions/{id}/test 200': 'Probed',
  'post /subscriptions/{id}/verify 200': 'Probed',
  'post /subscriptions/{id}/rotate-secret 200': 'NewSecret',
  'post /subscriptions/{id}/rotate-token 200': 'NewToken',
  'get /subscriptions/{id}/deliveries 200': 'List<Delivery>',
  'post /subscriptions/{id}/replay 200': 'ReplayCount',
  'get /subscriptions/{id}/replays 200': 'List<Replay>',
};

function faultsOf(file: string): string[] {
  const program = ts.createProgram([file], {
    strict: true,
    types: [],
    lib: ['lib.es5.d.ts'],
    skipLibCheck: true,
  });
  return ts
    .getPreEmitDiagnostics(program)
    .map(({ messageText }) => ts.flattenDiagnosticMessageText(messageText, '\n'));
}

test('every answer that the OpenAPI document allows fits the type that the console gives it', async () => {
  const deployment = ownDeployment(embedded);
  await deployment.start(['api']);
  const described = astToString(await openapiTS(await deployment.api().get<any>('/openapi.json')));
  const own = readFileSync(TYPES, 'utf8');
  const checks = Object.entries(ANSWERS).map(([route, type]) => {
    const [method, path, status] = route.split(' ');
    return `(answer: paths['${path}']['${method}']['responses'][${status}]['content']['application/json']): ${type} => answer;`;
  });
  const file = join(deployment.dir, 'check.ts');
  // The document leaves the shape of a filter's rules open.
  writeFileSync(
    file,
    [own, described.replaceAll('events: unknown[]', 'events: Rule[]'), ...checks].join('\n'),
  );
  expect(faultsOf(file)).toEqual([]);

  const mentioned = `${own} ${Object.values(ANSWERS).join(' ')}`;
  const names = [...own.matchAll(/(?:interface|type) (\w+)/g)].map(([, name]) => name);
  expect(
    names.filter((name) => mentioned.split(new RegExp(`\\b${name}\\b`)).length < 3),
    'types with no route',
  ).toEqual([]);
});
