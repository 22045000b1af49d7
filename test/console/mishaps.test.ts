import type { Browser, Page } from 'playwright-core';
import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import { subscriber } from '../fanout/helpers.js';
import { lacks } from '../infra/tools.js';
import { embedded, sharedDeployment } from '../support/backends.js';
import { anynoteEvent, created } from '../support/events.js';
import { ALLOW_LOOPBACK, type Behaviour } from '../support/subscriber.js';
import { waitFor } from '../support/wait.js';
import { launchChromium, open, type VisitOptions } from './browser.js';
import { card, link, press, sees, watched } from './operator.js';

const AWAY = 'The store is away';

/** A double for the API's routes that match: an embedded store cannot be taken away. */
function failing(page: Page, route: string) {
  return page.route(`**/api/v1${route}`, (call) =>
    call.fulfill({ status: 503, json: { detail: 'the store is away' } }),
  );
}

describe.skipIf(lacks('chromium'))('an operator in Chromium, when things go wrong', () => {
  const deployment = sharedDeployment(embedded, { env: ALLOW_LOOPBACK });
  let browser: Browser;
  beforeAll(async () => {
    [browser] = await Promise.all([
      launchChromium(),
      deployment()
        .sender()
        .send(created({ id: 1 })),
    ]);
  });
  afterAll(() => browser?.close());

  const at = (path: string, options?: VisitOptions) => watched(browser, deployment(), path, options);
  const stored = (path: string) => deployment().api().get<any>(path);

  /** Gives its path, which is the same in the console and in the API. */
  async function subscribe(name: string, behaviour?: Behaviour, fields = {}): Promise<string> {
    const { url } = await subscriber(behaviour);
    const terms = { name, source: 'notes', url, retry_schedule_seconds: [], ...fields };
    return `/subscriptions/${(await deployment().api().post<{ id: string }>('/subscriptions', terms)).id}`;
  }

  test('is told what does not exist', async () => {
    const page = await at('/nowhere');
    await sees(page, 'The console has no such view');
    for (const path of ['/events/notes/none', '/subscriptions/none', '/uploads/notes/none']) {
      await open(page, path);
      expect(await page.getByRole('alert').textContent()).toMatch(/no (event|subscription|group)/i);
    }
    await open(page, '/uploads/notes/notes/999');
    expect(await page.locator('.empty').textContent()).toMatch(/999/);
  });

  test('is signed out, with the reason, once the token is no longer accepted', async () => {
    const page = await at('/');
    await page.evaluate(`localStorage.setItem('hooklog.token', 'replaced')`);
    await page.reload();
    await sees(page, 'Your token is no longer accepted');
    expect(await page.evaluate('localStorage.length')).toBe(0);
  });

  test('can sign in while the store is away, and tries again once it is back', async () => {
    const page = await at('/uploads', { signedIn: false });
    await failing(page, '/**');
    await page.getByLabel('Admin token').fill(deployment().adminToken);
    await press(page, 'Sign in');
    await page.locator('.console').getByText(AWAY).waitFor();
    await page.unrouteAll();
    await press(page, 'Try again');
    await sees(page, 'No uploads yet');
  });

  test('is told when one of the reads behind a view fails', async () => {
    const page = await at('/');
    await failing(page, '/status');
    for (const path of ['/', '/projections', '/quarantine']) {
      await open(page, path);
      await sees(page, AWAY);
    }
    await failing(page, '/sources*');
    await link(page, 'Subscriptions').click();
    await press(page, 'New subscription');
    await page.getByRole('dialog').getByText(AWAY).waitFor();
  });

  test('keeps the rest of the console when a view cannot be drawn', async () => {
    const page = await at('/');
    const json = { items: [null], next_cursor: null };
    await page.route('**/api/v1/projections?*', (call) => call.fulfill({ json }));
    await link(page, 'Projections').click();
    await sees(page, 'This view could not be shown');
    await link(page, 'Dead letters').click();
    await sees(page, 'No dead letters');
  });

  test('learns that an action failed, and that what is shown is old', async () => {
    const path = await subscribe('steady');
    const page = await at(path);
    await failing(page, `${path}{,/**}`);
    await press(page, 'Pause');
    await page.locator('.toast.bad', { hasText: AWAY }).waitFor();
    await sees(page, 'What you see may be out of date');
    expect(await page.locator('h1').textContent()).toBe('steady');
  });

  test('has each mistake in a subscription named, and none saved', async () => {
    const path = await subscribe('edited');
    const [page, before] = await Promise.all([at(path), stored(path)]);
    await press(page, 'Edit');
    await page.getByText('Signing and headers').click();
    await page.getByText('Retries and limits').click();
    for (const [label, mistake, reason] of [
      ['One a line: a type', '{"type": note}', 'is not valid JSON'],
      ['Retry delays', '1m, 5m', 'Retry delays must be seconds'],
      ['Auth header name', 'x-api-key', 'needs both its name and its value'],
      ['Timeout', '301', '^Timeout must be at most 300$'],
      ['Extra headers', 'billing', 'must be a name, a colon and a value'],
    ] as const) {
      const field = page.getByLabel(label);
      const good = await field.inputValue();
      await field.fill(mistake);
      await press(page, 'Save');
      await page.getByRole('alert').getByText(new RegExp(reason, 'i')).waitFor();
      await field.fill(good);
    }
    expect(await stored(path)).toEqual(before);
  });

  test('is offered only the failed deliveries of a subscriber that has recovered, and no bad range', async () => {
    const [lost, later] = [created({ id: 2 }), created({ id: 3 })];
    const path = await subscribe('recovered', ({ id }) => (id === lost.id ? 500 : 200));
    await deployment().sender().send(lost);
    await waitFor('a failure', async () => (await stored(path)).consecutive_failures === 1);
    await deployment().sender().send(later);
    await waitFor('a success', async () => (await stored(path)).consecutive_failures === 0);

    const page = await at(path);
    await press(page, 'Replay');
    await sees(page, 'This would send 1 event.');
    await page.getByLabel('Only undelivered events').uncheck();
    await sees(page, 'This would send 3 events, from the whole log.');
    await page.getByLabel('Since').fill('20266-01-01T00:00');
    await page
      .getByRole('alert')
      .getByText(/^Since /)
      .waitFor();
    expect(await page.getByRole('button', { name: 'Send', exact: true }).isDisabled()).toBe(true);
  });

  test('stops a replay that a subscriber holds up', async () => {
    const path = await subscribe('slow', () => undefined, { from: 'beginning', timeout_seconds: 300 });
    const page = await at(path);
    await press(page, 'Stop');
    await press(page, 'Stop the replay');
    await card(page, 'Replays').getByText('Cancelled').waitFor();
  });

  test('finds a subscription that was disabled, and switches it on again', async () => {
    let requests = 0;
    const path = await subscribe('wiki', () => (++requests > 10 ? 200 : 500), { source: 'anynote' });
    await deployment()
      .sender('anynote')
      .send(...Array.from({ length: 10 }, () => anynoteEvent('page.created')));
    await waitFor('it to be disabled', async () => (await stored(path)).status === 'failed');
    const page = await at('/');
    await link(page, 'Subscription wiki is disabled').click();
    await sees(page, 'Disabled: 10 deliveries failed in a row');
    await press(page, 'Retry now');
    await sees(page, 'Sending 10 events');
    await sees(page, /^Active$/);
    expect(requests).toBe(20);
  });
});
