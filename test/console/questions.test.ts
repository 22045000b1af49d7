import { readFileSync } from 'node:fs';
import type { Browser } from 'playwright-core';
import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import { subscriber } from '../fanout/helpers.js';
import { lacks } from '../infra/tools.js';
import { embedded, ownDeployment } from '../support/backends.js';
import { Deployment } from '../support/deployment.js';
import { created, ping } from '../support/events.js';
import { readLog, trimLog } from '../support/log.js';
import { waitFor } from '../support/wait.js';
import { launchChromium, open, settled, type VisitOptions } from './browser.js';
import { accessibilityFaults, card, link, press, sees, watched } from './operator.js';
import {
  ERROR_PAGE,
  HOSTILE,
  JAPANESE,
  KOREAN,
  LARGE,
  playScene,
  RUSSIAN,
  type Scene,
  viewsOf,
} from './scene.js';

// The tests share one scene, and those that change it come after those that count what is in it.
describe.skipIf(lacks('chromium'))('an operator in Chromium', () => {
  let browser: Browser;
  let deployment: Deployment;
  let scene: Scene;

  beforeAll(async () => {
    deployment = new Deployment();
    [browser, scene] = await Promise.all([launchChromium(), playScene(deployment)]);
  });
  afterAll(() => Promise.all([browser?.close(), scene?.close(), deployment.close()]));

  const at = (path: string, options?: VisitOptions, where = deployment) =>
    watched(browser, where, path, options);

  test('signs in with the admin token alone, and lands on the view that was linked', async () => {
    const page = await at('/uploads?state=stuck', { signedIn: false });
    expect(await accessibilityFaults(page)).toEqual([]);
    await page.waitForFunction(() => document.images[0]!.naturalWidth > 0);
    const signIn = async (token: string) => {
      await page.getByLabel('Admin token').fill(token);
      await page.keyboard.press('Enter');
    };
    await signIn('wrong');
    await sees(page, 'That is not the admin token');
    await signIn(deployment.readToken);
    await sees(page, 'The console needs the admin token');
    await signIn(deployment.adminToken);
    await link(page, RUSSIAN).waitFor();
    expect(await page.evaluate('localStorage.length')).toBe(0);
    await page.reload();
    await press(page, 'Theme: system');
    await press(page, 'Theme: light');
    expect(await page.evaluate('getComputedStyle(document.body).backgroundColor')).toBe('rgb(13, 14, 18)');
    await press(page, 'Sign out');
    await sees(page, 'Sign in to hooklog');
    expect(await page.evaluate('sessionStorage.length')).toBe(0);
  });

  test('sees what is wrong first, and then the traffic and the lag', async () => {
    const page = await at('/');
    expect(await card(page, 'Needs attention').getByRole('link').allTextContents()).toEqual([
      'Source notes had 2 requests with a wrong signature',
      'Subscription billing-sync is failing',
      'Source notes has 1 stuck upload',
      ...['notes', 'readiness'].map((name) => `Consumer ${name} has 1 dead letter`),
    ]);
    expect(await card(page, 'Rejected requests').getByRole('listitem').allTextContents()).toEqual([
      'anynote 0 in all',
      'notes 2 in all',
    ]);
    expect(await card(page, 'Consumers').getByRole('row', { name: 'readiness' }).textContent()).toBe(
      'readinessRunning0',
    );
    await link(page, '24 hours').click();
    const stored = await deployment.api().list('/events', { source: 'notes' });
    await sees(page, `notes ${stored.length.toLocaleString('en')} in all`);
    await link(page, 'Source notes has 1 stuck upload').click();
    await link(page, RUSSIAN).click();
    await sees(page, '2 of 77 parts ready; 75 missing');
  });

  test('finds which of 2,000 parts are not searchable, and opens one by keyboard', async () => {
    const page = await at('/');
    await link(page, 'Uploads').click();
    await link(page, LARGE).click();
    await sees(page, '1,948 of 2,000 parts ready; 40 pending, 2 failed, 10 missing');
    await settled(page);
    expect(await page.locator('.strip > *').count()).toBe(2000);
    expect(await page.locator('.strip > :nth-child(1505)').getAttribute('aria-label')).toBe(
      'Part 1505: missing',
    );
    expect(await card(page, 'Not searchable').locator('td:nth-child(-n+2)').allTextContents()).toEqual([
      'Part 17',
      'Failed',
      'Part 1200',
      'Failed',
      'Parts 1500–1509',
      'Missing',
      'Parts 1961–2000',
      'Pending',
    ]);
    await page.locator('.strip > [tabindex="0"]').focus();
    for (const key of ['End', 'ArrowLeft', 'Enter']) await page.keyboard.press(key);
    await sees(page, `The text of ${LARGE} (1999/2000)`);
  });

  test('reads titles in any script, and markup, as text', async () => {
    const page = await at('/uploads');
    for (const title of [KOREAN, JAPANESE, RUSSIAN, HOSTILE]) {
      await link(page, title).click();
      await link(page, 'Part 2: ready').click();
      await page.getByRole('heading', { name: `${title} (2/` }).waitFor();
      await link(page, 'Uploads').first().click();
    }
    await link(page, 'Boast.txt').click();
    await sees(page, 'Parts 2–999999999: missing');
    await open(page, '/uploads/notes/notes/1');
    expect(await page.locator('h1').textContent()).toBe(HOSTILE);
    await open(page, '/uploads/notes/notes/320');
    await sees(page, 'Note 320 was deleted');
  });

  test("follows an event to its body, its duplicates and each subscriber's answers", async () => {
    const page = await at('/');
    for (const key of ['g', 'e']) await page.keyboard.press(key);
    await page.getByLabel('Event id').waitFor();
    await page.keyboard.press('/');
    await page.keyboard.insertText(scene.eventId);
    await page.keyboard.press('Enter');
    await page.waitForURL(`**/events?id=${scene.eventId}`);
    await link(page, new RegExp(scene.eventId)).click();
    await sees(page, `"title": "${HOSTILE}"`);
    await settled(page);
    const attempts = (name: string) =>
      page.locator('details', { hasText: name }).getByRole('listitem').allTextContents();
    expect(await attempts('search-indexer')).toEqual([expect.stringContaining('HTTP 200')]);
    expect(await attempts('billing-sync')).toEqual(Array(3).fill(expect.stringContaining(ERROR_PAGE)));
    expect(await card(page, 'Duplicates').locator('td:nth-child(2)').allTextContents()).toEqual([
      '',
      'Same',
      'Differs',
    ]);
    await link(page, 'Duplicate 2').click();
    await sees(page, '"title": "Changed"');
  });

  test('watches events arrive in the live tail', async () => {
    const page = await at('/events?type=webhook.ping');
    await sees(page, 'No event matches');
    await link(page, 'Live tail').click();
    await sees(page, 'Listening');
    const event = ping();
    await deployment.sender().send(event);
    await sees(page, event.id);
  });

  test('learns why a subscriber fails, mends it, and sends the failed deliveries again', async () => {
    const held: (() => void)[] = [];
    let holding = false;
    const mended = await subscriber(() =>
      holding ? new Promise((answer) => held.push(() => answer(200))) : 200,
    );
    const page = await at('/');
    await link(page, 'Subscription billing-sync is failing').click();
    await sees(page, '3 deliveries failed in a row');
    await page.locator('summary', { hasText: scene.eventId }).click();
    await sees(page, ERROR_PAGE);
    await press(page, 'Send a test');
    await sees(page, 'The test failed');

    await press(page, 'Edit');
    await page.getByLabel('One a line: a type').fill('note*');
    await press(page, 'Save');
    await sees(page, 'must name a type');
    expect(await accessibilityFaults(page)).toEqual([]);
    await page.getByLabel('One a line: a type').fill('*');
    await page.getByLabel('URL').fill(mended.url);
    await press(page, 'Save');
    await sees(page, mended.url);
    await press(page, 'Send a test');
    await sees(page, 'The test passed');

    holding = true;
    await press(page, 'Replay');
    await press(page, 'Send 3 events');
    await card(page, 'Replays').getByRole('row', { name: 'Running' }).getByRole('progressbar').waitFor();
    holding = false;
    for (const release of held) release();
    await card(page, 'Replays').getByText('100%').waitFor();
    await sees(page, 'Completed');
    const replayed = mended.receipts
      .filter(({ headers }) => headers['hooklog-replay-id'])
      .map(({ id }) => id);
    expect(replayed).toHaveLength(3);
    expect(replayed).toContain(scene.eventId);
  });

  test('creates, verifies, pauses, rotates and deletes a subscription', async () => {
    const receiver = await subscriber();
    receiver.echoesChallenge = false;
    const page = await at('/subscriptions');
    await press(page, 'New subscription');
    await page.getByLabel('Name', { exact: true }).fill(HOSTILE);
    await page.getByRole('combobox', { name: 'Source' }).selectOption('anynote');
    await page.getByLabel('URL').fill(receiver.url);
    await press(page, 'Create');
    const shownSecret = () =>
      page
        .getByRole('dialog')
        .getByText(/^whsec_/)
        .textContent();
    const shownToken = () =>
      page
        .getByRole('dialog')
        .getByText(/^hlsub_/)
        .textContent();
    const [first, firstToken] = [await shownSecret(), await shownToken()];
    await press(page, 'Done');
    await sees(page, 'has not passed its challenge');
    await link(page, 'Health').click();
    await link(page, `Subscription ${HOSTILE} is unverified`).click();
    const stored = () => deployment.api().call<any>('GET', new URL(page.url()).pathname);

    receiver.echoesChallenge = true;
    await press(page, 'Verify');
    await sees(page, 'The challenge passed');
    await press(page, 'Pause');
    await sees(page, 'Its events wait for it');
    expect((await stored()).body).toMatchObject({ name: HOSTILE, status: 'paused' });
    await press(page, 'Resume');
    await sees(page, /^Active$/);

    await press(page, 'Rotate secret');
    await press(page, 'Rotate');
    expect(await shownSecret()).not.toBe(first);
    await press(page, 'Done');

    const { id } = (await stored()).body;
    await press(page, 'Rotate token');
    await press(page, 'Rotate');
    const answerTo = async (token: string | null) =>
      (await deployment.api().withToken(token!).call('GET', `/subscriptions/${id}`)).status;
    expect([await answerTo(await shownToken()), await answerTo(firstToken)]).toEqual([200, 401]);
    await press(page, 'Done');

    await press(page, 'Delete');
    await press(page, 'Cancel');
    expect((await stored()).status).toBe(200);
    await press(page, 'Delete');
    await press(page, 'Delete for good');
    await page.waitForURL('**/subscriptions');
    expect((await deployment.api().call('GET', `/subscriptions/${id}`)).status).toBe(404);
  });

  test.each([
    ['light', { colorScheme: 'light' }],
    ['dark and narrow', { colorScheme: 'dark', viewport: { width: 360, height: 740 } }],
  ] as const)(
    'meets no serious accessibility fault, and no sideways scrolling: %s',
    async (look, options) => {
      const page = await at('/', options);
      const faults: string[] = [];
      for (const [name, path] of Object.entries(viewsOf(scene))) {
        if (name === 'large-upload' && look !== 'light') continue;
        await open(page, path);
        faults.push(...(await accessibilityFaults(page)));
        if (await page.evaluate('document.documentElement.scrollWidth > innerWidth'))
          faults.push(`${path} is too wide`);
      }
      expect(faults).toEqual([]);
    },
    300_000,
  );

  test('reads why an event is a dead letter, and its body without rounding', async () => {
    const page = await at('/');
    await link(page, 'Consumer notes has 1 dead letter').click();
    await link(page, /not an integer/).click();
    await sees(page, '"id": 9007199254740993');
  });

  test('retries the quarantine once the secret is known, and discards the forgery', async () => {
    const page = await at('/');
    await link(page, /with a wrong signature/).click();
    await sees(page, scene.quarantinedId);
    scene.learnSecret();
    await press(page, 'Retry with today’s secrets');
    await sees(page, '1 request admitted, 1 remaining');
    await press(page, 'Discard');
    await sees(page, 'will be gone for good');
    await press(page, 'Discard');
    await sees(page, 'Nothing is in quarantine');
    await deployment.api().caughtUp();
    expect((await deployment.api().note(3)).title).toBe('Signed with the next secret');
  });

  test('sees a body that is nested too deep to indent, and downloads its exact bytes', async () => {
    const body = `${'['.repeat(60_000)}${']'.repeat(60_000)}`;
    await deployment.sender().send({ id: 'deep', body: `{"type":"note.renamed","data":${body}}` });
    await deployment.api().caughtUp();
    const page = await at('/events/notes/deep');
    const shown = await card(page, 'Body').locator('pre').textContent();
    const [download] = await Promise.all([page.waitForEvent('download'), press(page, 'Download')]);
    expect([shown, readFileSync(await download.path(), 'utf8')]).toEqual(
      Array(2).fill(`{"type":"note.renamed","data":${body}}`),
    );
  });

  test('is shown how to begin, accepts a gap, rebuilds with progress, and is told when hooklog is away', async () => {
    const fresh = ownDeployment(embedded);
    const front = await fresh.start(['api', 'ingest']);
    const page = await at('/', {}, fresh);
    await sees(page, fresh.sender('notes').url);
    await sees(page, fresh.sender('anynote').url);
    await sees(page, 'HOOKLOG_SOURCE_NOTES_SECRET');
    expect(await accessibilityFaults(page)).toEqual([]);

    await fresh.sender().send(created({ id: 1 }), created({ id: 2 }));
    await trimLog(fresh, (await readLog(fresh))[1]!);
    const stalled = await fresh.start(['notes'], { until: '/healthz' });
    await link(page, 'Consumer notes has stopped at a gap in the log').click();
    await press(page, 'Accept gap');
    await press(page, 'Accept the loss');
    await fresh.api().drained(['notes']);
    await stalled.stop();

    await press(page, 'Rebuild notes');
    await press(page, 'Rebuild');
    await page.getByRole('progressbar', { name: 'Rebuild of notes' }).waitFor();
    for (const name of ['readiness', 'deletions']) await fresh.api().post(`/consumers/${name}/accept-gaps`);
    await fresh.start(['notes', 'readiness', 'deletions']);
    // The rebuild has crossed the accepted gap.
    await fresh.api().held('notes');
    await fresh.api().post('/projections/notes/promote');
    await page.getByRole('row', { name: /^notes Running 2 / }).waitFor();
    await waitFor('every consumer', async () =>
      (await fresh.api().status()).consumers.every(({ state }) => state === 'running'),
    );
    await fresh.api().caughtUp();
    await link(page, 'Health').click();
    await sees(page, 'Everything is healthy');

    await front.stop();
    await sees(page, 'hooklog did not answer');
    expect(await page.getByText('Everything is healthy').count()).toBe(0);
  });
});
