import { execFile } from 'node:child_process';
import { promisify } from 'node:util';
import type { Browser, Page } from 'playwright-core';
import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import { subscriber } from '../fanout/helpers.js';
import { lacks } from '../infra/tools.js';
import { Gateway } from '../sources/gateway.js';
import { embedded, sharedDeployment } from '../support/backends.js';
import { created } from '../support/events.js';
import { ALLOW_LOOPBACK } from '../support/subscriber.js';
import { waitFor } from '../support/wait.js';
import { launchChromium, open } from './browser.js';
import { accessibilityFaults, card, link, press, sees, watched } from './operator.js';
import { HOSTILE } from './scene.js';

describe.skipIf(lacks('chromium'))('an operator of subscriptions, in Chromium', () => {
  const deployment = sharedDeployment(embedded, { env: ALLOW_LOOPBACK });
  let browser: Browser;
  beforeAll(async () => void (browser = await launchChromium()));
  afterAll(() => browser?.close());

  const at = (path: string) => watched(browser, deployment(), path);
  const stored = (path: string) => deployment().api().get<any>(path);
  const until = (path: string, fields: Record<string, number>) =>
    waitFor(JSON.stringify(fields), async () => {
      const subscription = await stored(path);
      return Object.entries(fields).every(([name, value]) => subscription[name] === value);
    });
  const state = (page: Page, name: string) => page.locator('.title .badge', { hasText: name }).waitFor();
  const idsOf = (events: { id: string }[]) => events.map(({ id }) => id).sort();

  /** Gives its path, which is the same in the console and in the API. It is sent only the notes with these ids. */
  async function subscribe(name: string, [gte, lte]: [number, number], fields: object): Promise<string> {
    const events = [{ type: 'note.created', where: { 'data.id': { gte, lte } } }];
    const terms = { name, source: 'notes', events, retry_schedule_seconds: [], ...fields };
    return `/subscriptions/${(await deployment().api().post<{ id: string }>('/subscriptions', terms)).id}`;
  }

  test('sees that a subscriber failed, and after it is fixed sends exactly what it lacks, with one click', async () => {
    const [before, lost, lostToo, retrying, after] = [1, 2, 3, 4, 5].map((id) => created({ id }));
    const missing = idsOf([lost!, lostToo!, retrying!]);
    const receiver = await subscriber(({ id }) => (missing.includes(id) ? 500 : 200));
    const path = await subscribe('billing', [1, 9], { url: receiver.url });
    await deployment().sender().send(before!, lost!, lostToo!);
    await until(path, { undelivered: 2, backlog: 0 });
    await deployment()
      .api()
      .ok('PATCH', path, { json: { retry_schedule_seconds: [3600] } });
    await deployment().sender().send(retrying!);
    await until(path, { retrying: 1 });
    await deployment().sender().send(after!);
    await until(path, { consecutive_failures: 0, backlog: 1 });

    const page = await at('/subscriptions');
    const lacking = '2 events are undelivered, and 1 event waits for a retry';
    await page.getByRole('row', { name: lacking }).getByRole('button', { name: 'Retry now' }).waitFor();
    expect(await accessibilityFaults(page)).toEqual([]);
    await link(page, 'Health').click();
    await card(page, 'Needs attention').getByText(lacking).waitFor();
    await link(page, 'Subscription billing is incomplete').click();
    await sees(page, 'Last error: HTTP 500');
    await page.locator('.delivery').first().waitFor();
    expect(await accessibilityFaults(page)).toEqual([]);

    let release = (): void => {};
    const released = new Promise<void>((resolve) => (release = resolve));
    receiver.behaviour = () => released.then(() => 200);
    receiver.receipts.length = 0;
    await press(page, 'Retry now');
    await page.getByRole('progressbar', { name: 'Retry of billing' }).waitFor();
    release();
    await state(page, 'Active');
    await until(path, { backlog: 0 });
    expect(receiver.ids).toEqual(missing);

    await link(page, 'Failed').click();
    await page.getByLabel('Event id').fill(lost!.id);
    await press(page, 'Search');
    await page.waitForURL(`**${path}?status=failed&event_id=${lost!.id}`);
    await page.reload();
    await sees(page, 'Delivered since');
    expect(await page.locator('.delivery .what code').allTextContents()).toEqual([lost!.id]);
    await page.locator('.delivery summary').click();
    await press(page, 'Send again');
    await card(page, 'Replays')
      .getByRole('row', { name: `One event, sent again ${lost!.id}` })
      .waitFor();
    expect((await receiver.received(4))[3]!.id).toBe(lost!.id);
    await open(page, `${path}?status=undelivered`);
    await sees(page, 'No delivery is undelivered');
    await link(page, 'All').click();
    await page.getByLabel('Queued before').fill('2020-01-01T00:00');
    await press(page, 'Search');
    await sees(page, 'No delivery matches');
  });

  test('retries in vain from Health, still sees the error while paused, and writes the events off', async () => {
    const receiver = await subscriber(() => 500);
    const path = await subscribe('archive', [10, 19], { url: receiver.url });
    await deployment()
      .sender()
      .send(created({ id: 10 }), created({ id: 11 }));
    await until(path, { undelivered: 2 });
    const page = await at('/');
    const problem = page.getByRole('listitem').filter({ hasText: 'Subscription archive' });
    await problem.getByRole('button', { name: 'Retry now' }).click();
    await problem.getByText('It failed again').waitFor();
    await until(path, { undelivered: 2, backlog: 0 });

    await problem.getByRole('link').click();
    await page.getByRole('button', { name: 'Pause' }).dblclick();
    await state(page, 'Paused');
    await sees(page, 'Last error: HTTP 500');
    await press(page, 'Resume');
    await state(page, 'Failing');
    await press(page, 'Write off…');
    await sees(page, 'Write off 2 undelivered events?');
    await press(page, 'Write off 2 events');
    await state(page, 'Active');
    expect(receiver.receipts).toHaveLength(4);
  });

  test('sees which event holds up a key, and skips it', async () => {
    const [head, second, third] = [20, 21, 22].map((id) => created({ id, group_id: HOSTILE }));
    const receiver = await subscriber(({ id }) => (id === head!.id ? 500 : 200));
    const path = await subscribe('ledger', [20, 29], { url: receiver.url, ordered: true });
    for (const event of [head!, second!, third!]) await deployment().sender().send(event);
    await until(path, { blocked_keys: 1, backlog: 2 });

    const page = await at(path);
    await state(page, 'Blocked');
    const row = card(page, 'Blocked keys').getByRole('row', { name: head!.id });
    await row.getByRole('cell', { name: '2', exact: true }).waitFor();
    expect(await row.getByRole('cell').allTextContents()).toEqual([
      expect.stringContaining(HOSTILE),
      `note.created${head!.id}`,
      'HTTP 5001 attempt · no retry is left',
      '2',
      'RetrySkip',
    ]);
    expect(await accessibilityFaults(page)).toEqual([]);
    await row.getByRole('button', { name: 'Retry' }).click();
    await receiver.received(2);
    await until(path, { blocked_keys: 1, backlog: 2 });
    await row.getByRole('button', { name: 'Skip' }).click();
    await sees(page, 'The 2 events behind it');
    await press(page, 'Skip 1 event');
    await state(page, 'Active');
    const sent = (await receiver.received(4)).map(({ id }) => id);
    expect(sent).toEqual([head!.id, head!.id, second!.id, third!.id]);
  });

  test.skipIf(lacks('curl'))(
    'previews a transform, creates a pull subscription, and pulls with the command that is shown',
    async () => {
      const [earlier, latest] = [created({ id: 30 }), created({ id: 31, title: HOSTILE })];
      for (const event of [earlier, latest]) await deployment().sender().send(event);
      await deployment().api().caughtUp();
      const page = await at('/subscriptions');
      await press(page, 'New subscription');
      await page.getByLabel('Name', { exact: true }).fill('workers');
      await page.getByRole('combobox', { name: 'Source' }).selectOption('notes');
      await page.getByRole('combobox', { name: 'Type' }).selectOption('pull');
      expect(
        await page.locator('[name=url], [name=topic], [name=batch_events], [name=timeout]').count(),
      ).toBe(0);
      const events = page.getByRole('textbox', { name: 'Events' });
      await events.fill('note.craeted');
      await sees(page, 'notes has never sent note.craeted');
      await events.fill('["note.created"]');

      await page.getByText('Transform', { exact: true }).click();
      await card(page, 'Input').getByText('The text of note 31.').waitFor();
      const output = card(page, 'Output');
      await page.getByLabel('Expression').fill('{"title": ');
      await output.locator('.bad').waitFor();
      await page.getByLabel('Expression').fill('{"title": data.title}');
      await output.getByText(`"title": "${HOSTILE}"`).waitFor();
      expect(await accessibilityFaults(page)).toEqual([]);
      await page.getByLabel('Preview on').fill(earlier.id);
      await page.keyboard.press('Enter');
      await output.getByText('"title": "Note 30"').waitFor();
      await page.getByLabel('Start paused').check();
      await press(page, 'Create');
      const command = await page
        .getByRole('dialog')
        .getByText(/^curl /)
        .textContent();
      await press(page, 'Done');

      await press(page, 'Resume');
      await state(page, 'Active');
      expect(await page.getByRole('button', { name: 'Send a test' }).count()).toBe(0);
      await deployment()
        .sender()
        .send(created({ id: 32 }));
      const { stdout } = await promisify(execFile)('sh', ['-c', command!], {
        env: { PATH: process.env.PATH },
      });
      expect(JSON.parse(stdout).items).toMatchObject([{ body: '{"title":"Note 32"}' }]);
      await page.locator('.facts div', { hasText: 'Last pull' }).locator('time').waitFor();
      expect(await accessibilityFaults(page)).toEqual([]);
    },
  );

  test('saves a form unchanged, is warned of a new origin, and is shown a new secret', async () => {
    const [first, second] = [await subscriber(), await subscriber()];
    const path = await subscribe('warehouse', [40, 49], {
      url: first.url,
      events: ['Order Completed', { type: '*', where: { a: [1, 'x, y'], b: { prefix: 'p', exists: true } } }],
      headers: { 'X-Team': 'data', Authorization: 'Bearer abc' },
      auth_header: { name: 'x-api-key', value: 'def' },
      ordered: true,
      transform: '{\n  "id": data.id\n}',
      batch: { max_events: 10 },
    });
    const [page, before] = await Promise.all([at(path), stored(path)]);
    await press(page, 'Edit');
    const [request] = await Promise.all([
      page.waitForRequest((each) => each.method() === 'PATCH'),
      press(page, 'Save'),
    ]);
    expect(request.postDataJSON()).toEqual({});
    await sees(page, 'Saved');

    await press(page, 'Edit');
    const events = page.getByRole('textbox', { name: /^Events One a line/ });
    await events.fill(`${await events.inputValue()}\nnote.*`);
    await page.getByLabel('URL').fill(second.url);
    await sees(page, 'To keep sending x-api-key and Authorization');
    await page.getByText('Signing and headers', { exact: true }).click();
    await page.getByLabel('Auth header value').fill('ghi');
    await page.getByLabel('Signed as').selectOption('standard');
    expect(await accessibilityFaults(page)).toEqual([]);
    await press(page, 'Save');
    await page
      .getByRole('dialog')
      .getByText(/^whsec_/)
      .waitFor();
    await press(page, 'Done');
    expect(await stored(path)).toEqual({
      ...before,
      url: second.url,
      events: [...before.events, 'note.*'],
      headers: { 'X-Team': 'data' },
      signing: 'standard',
    });
  });

  test('cannot change a declared subscription, and is told where to', async ({ onTestFinished }) => {
    const gateway = new Gateway(embedded, {
      sources: { github: { secret: 'right' } },
      subscriptions: { builds: { source: 'github', type: 'pull' } },
    });
    onTestFinished(() => gateway.close());
    await gateway.start();
    const page = await watched(browser, gateway, '/subscriptions');
    await link(page, 'builds').click();
    await sees(page, 'Change or remove it under subscriptions in hooklog.yaml');
    expect(await page.getByRole('button', { name: /^(Edit|Delete)$/ }).count()).toBe(0);
  });
});
