import { type Browser, type BrowserContextOptions, chromium, type Page } from 'playwright-core';
import { findProgram } from '../infra/tools.js';
import type { Deployment } from '../support/deployment.js';

export function launchChromium(): Promise<Browser> {
  const executablePath = findProgram('chromium');
  if (!executablePath) throw new Error('Install chromium to drive the console');
  return chromium.launch({ executablePath, args: ['--disable-gpu', '--disable-quic'] });
}

export interface Visit {
  page: Page;
  /** Script errors, refusals by the Content-Security-Policy, alerts, and requests that must never be made. */
  faults: string[];
}

export interface VisitOptions extends BrowserContextOptions {
  signedIn?: boolean;
}

/** A fresh browser profile, pointed at the deployment's console. */
export async function visit(
  browser: Browser,
  deployment: Deployment,
  { signedIn = true, ...options }: VisitOptions = {},
): Promise<Visit> {
  const origin = deployment.instances.find((instance) => instance.runsService('api'))!.adminUrl;
  const localStorage = signedIn ? [{ name: 'hooklog.token', value: deployment.adminToken }] : [];
  const context = await browser.newContext({
    baseURL: origin,
    viewport: { width: 1360, height: 900 },
    locale: 'en-US',
    reducedMotion: 'reduce',
    storageState: { cookies: [], origins: [{ origin, localStorage }] },
    ...options,
  });
  context.setDefaultTimeout(60_000);
  const page = await context.newPage();
  const faults: string[] = [];
  page.on('pageerror', (error) => faults.push(`Script error: ${error.stack}`));
  page.on('console', (message) => {
    if (/Content Security Policy|Trusted/i.test(message.text())) faults.push(message.text());
  });
  page.on('dialog', (dialog) => {
    faults.push(`A script opened a dialog: ${dialog.message()}`);
    void dialog.dismiss();
  });
  page.on('request', (request) => {
    const url = request.url();
    if (new URL(url).origin !== origin) faults.push(`A request to another host: ${url}`);
    if (url.includes(deployment.adminToken)) faults.push('The token was in a URL');
  });
  return { page, faults };
}

/** Waits until a view is there, with nothing still loading. */
export async function settled(page: Page): Promise<void> {
  await page.locator('body:has(h1):not(:has([aria-busy]))').waitFor();
}

export async function open(page: Page, path: string): Promise<void> {
  await page.goto(path);
  await settled(page);
}
