import { AxeBuilder } from '@axe-core/playwright';
import type { Browser, Page } from 'playwright-core';
import { expect, onTestFinished } from 'vitest';
import type { Deployment } from '../support/deployment.js';
import { open, visit, type VisitOptions } from './browser.js';

/** Opens a view. The test fails if a script breaks, markup is injected or a request leaves the host. */
export async function watched(
  browser: Browser,
  deployment: Deployment,
  path: string,
  options?: VisitOptions,
): Promise<Page> {
  const { page, faults } = await visit(browser, deployment, options);
  onTestFinished(async () => {
    const injected = await page.locator('img[src=x]').count();
    await page.context().close();
    expect({ faults, injected }).toEqual({ faults: [], injected: 0 });
  });
  await open(page, path);
  return page;
}

export const link = (page: Page, name: string | RegExp) => page.getByRole('link', { name, exact: true });
export const press = (page: Page, name: string) =>
  page.getByRole('button', { name, exact: true }).last().click();
export const sees = (page: Page, text: string | RegExp) =>
  page.getByText(text).filter({ visible: true }).first().waitFor();
export const card = (page: Page, name: string) => page.getByRole('region', { name, exact: true });

export async function accessibilityFaults(page: Page): Promise<string[]> {
  const { violations } = await new AxeBuilder({ page })
    .setLegacyMode()
    .options({ resultTypes: ['violations'] })
    .analyze();
  return violations
    .filter(({ impact }) => impact === 'serious' || impact === 'critical')
    .map(({ id, nodes }) => `${page.url()} ${id}: ${nodes[0]!.html} ${nodes[0]!.failureSummary}`);
}
