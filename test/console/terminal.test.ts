import { expect, test } from 'vitest';
import { subscriber } from '../fanout/helpers.js';
import { embedded, ownDeployment } from '../support/backends.js';
import { anynoteEvent } from '../support/events.js';
import { newSecret } from '../support/signers.js';
import { ALLOW_LOOPBACK } from '../support/subscriber.js';
import { waitFor } from '../support/wait.js';

/** Clear the screen, set the title, the one-byte CSI, go back over the line, and reverse the rest. */
const STEERING = 'MARK\x1b[2J\x1b]0;x\x07\x9b31m\r\b\u202e';

test('no command lets text from a webhook or a subscriber steer the terminal', async () => {
  const deployment = ownDeployment(embedded, { env: ALLOW_LOOPBACK });
  const server = await deployment.start();
  const [api, sender] = [deployment.api(), deployment.sender('anynote')];
  const { url } = await subscriber((_receipt, response) => void response.writeHead(500).end(STEERING));
  const fields = { name: STEERING, source: 'anynote', url, retry_schedule_seconds: [] };
  const { id } = await api.post<{ id: string }>('/subscriptions', fields);
  await api.post('/subscriptions', { name: 'worker', source: 'anynote', type: 'pull' });

  const hostile = anynoteEvent(STEERING, { eventId: STEERING, page: STEERING });
  const headers = { 'x-anynote-event': 'x', 'x-anynote-delivery': 'x' };
  const post = (secret?: string) => sender.post(hostile, { secret, headers });
  expect([(await post()).status, (await post(newSecret('anynote'))).status]).toEqual([200, 401]);
  await sender.send(anynoteEvent('page.created', { eventId: 'plain', page: STEERING }));
  await api.caughtUp();
  await waitFor('the attempts', async () => (await api.get<any>(`/subscriptions/${id}`)).backlog === 0);

  const commands = [
    ['events'],
    ['events', '--json'],
    ['events', 'plain'],
    ['rejected', 'list'],
    ['subscriptions', 'list'],
    ['subscriptions', 'deliveries', id, '--json'],
    ['subscriptions', 'show', STEERING],
    ['subscriptions', 'deliveries', STEERING],
    ['subscriptions', 'preview', 'anynote', STEERING, '--transform', '$'],
    ['subscriptions', 'pull', 'worker', '--wait', '30'],
    ['subscriptions', 'export', 'subscriptions.json'],
    ['status'],
    ['rebuild', STEERING],
  ];
  for (const args of commands) {
    const { stdout, stderr } = await deployment.cli(args);
    expect(stdout + stderr, args[0]).toContain('MARK');
    expect(stdout + stderr, args[0]).not.toMatch(/[^\P{Cc}\n]|\u202e/u);
  }
  const listening = await deployment.spawn(['listen', 'anynote', '--forward', url, '--from', 'beginning']);
  await waitFor('a forwarded event', () => listening.stdout.includes('MARK'));
  listening.child.kill();
  expect((await listening.finish()).stdout).not.toMatch(/[^\P{Cc}\n]|\u202e/u);
  expect(server.output).not.toContain('\x1b');
});
