// Takes a picture of every view, light, dark and narrow, into .cache/screenshots. Build first.
import { join } from 'node:path';
import { ROOT } from '../infra/build.js';
import { Deployment } from '../support/deployment.js';
import { launchChromium, open, visit, type VisitOptions } from './browser.js';
import { playRelease, RELEASE_VIEWS } from './releases.js';
import { playScene, viewsOf } from './scene.js';

const LOOKS: Record<string, VisitOptions> = {
  light: { colorScheme: 'light' },
  dark: { colorScheme: 'dark' },
  narrow: { viewport: { width: 390, height: 844 } },
};

const [busy, fresh, browser] = [new Deployment(), new Deployment(), await launchChromium()];
try {
  const [scene] = await Promise.all([playScene(busy, 150), fresh.start()]);
  const { host } = await playRelease(busy);
  for (const [look, options] of Object.entries(LOOKS)) {
    const file = (name: string) => join(ROOT, '.cache/screenshots', `${look}-${name}.png`);
    const { page } = await visit(browser, busy, options);
    for (const [name, path] of Object.entries({ ...viewsOf(scene), ...RELEASE_VIEWS })) {
      await open(page, path);
      await page.screenshot({ path: file(name), fullPage: name === 'health' });
    }
    await open(page, viewsOf(scene).subscription!);
    for (const name of ['Edit', 'Replay', 'Rotate token']) {
      await page.getByRole('button', { name }).click();
      if (name === 'Edit') await page.getByText('Transform', { exact: true }).click();
      if (name === 'Replay') await page.getByText('This would send').waitFor();
      await page.screenshot({ path: file(name.toLowerCase().replace(' ', '-')) });
      await page.keyboard.press('Escape');
    }
    for (const signedIn of [false, true]) {
      const { page } = await visit(browser, fresh, { ...options, signedIn });
      await open(page, '/');
      await page.screenshot({ path: file(signedIn ? 'welcome' : 'sign-in') });
    }
    for (const context of browser.contexts()) await context.close();
  }
  await Promise.all([scene.close(), host.close()]);
} finally {
  await Promise.all([browser.close(), busy.close(), fresh.close()]);
}
