import { existsSync, mkdirSync, mkdtempSync, readFileSync, rmSync, symlinkSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { dirname, extname, join } from 'node:path';
import ts from 'typescript';
import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import { ROOT } from './infra/build.js';
import { run } from './infra/tools.js';
import { embedded, ownDeployment } from './support/backends.js';

describe('the packed package, with only its declared dependencies in reach', () => {
  const folder = mkdtempSync(join(tmpdir(), 'hooklog-package-'));
  const installed = join(folder, 'package');
  const manifest = JSON.parse(readFileSync(join(ROOT, 'package.json'), 'utf8'));
  const bin = join(installed, manifest.bin.hooklog);
  let files: string[];

  beforeAll(async () => {
    // `prepare` would build again under the other tests' feet, and npm 10 runs it despite --ignore-scripts.
    const noScripts = ['--script-shell=true', '--foreground-scripts=false'];
    const { stdout } = await run('npm', ['pack', ...noScripts, '--json', '--pack-destination', folder], {
      cwd: ROOT,
    });
    const [packed] = JSON.parse(stdout);
    files = packed.files.map(({ path }: { path: string }) => path);
    await run('tar', ['-xzf', packed.filename], { cwd: folder });
    for (const name of Object.keys(manifest.dependencies)) {
      const link = join(folder, 'node_modules', name);
      mkdirSync(dirname(link), { recursive: true });
      symlinkSync(join(ROOT, 'node_modules', name), link, 'junction');
    }
  });
  afterAll(() => rmSync(folder, { recursive: true }));

  test('has all that its code imports, also where that is loaded late', () => {
    const sources = files.filter((path) => /\.m?js$/.test(path) && !path.includes('/public/'));
    const imports = sources.flatMap((path) =>
      ts
        .preProcessFile(readFileSync(join(installed, path), 'utf8'), true, true)
        .importedFiles.map(({ fileName }) => ({ path, name: fileName })),
    );
    const isThere = (path: string, name: string) =>
      name.startsWith('.')
        ? existsSync(join(installed, dirname(path), name))
        : /^(node:|#)/.test(name) || /^(@[^/]+\/)?[^/]+/.exec(name)![0] in manifest.dependencies;
    expect(imports.map(({ name }) => name)).toContain('@aws-sdk/client-s3');
    expect(imports.filter(({ path, name }) => !isThere(path, name))).toEqual([]);
  });

  test('starts, serves the console with its assets, and takes its own sample', async () => {
    const deployment = ownDeployment(embedded, { bin });
    const { adminUrl } = await deployment.start();
    const assetsOf = async (path: string) =>
      (await (await fetch(adminUrl + path)).text()).match(/\/assets\/[\w.-]+/g) ?? [];
    const linked = await assetsOf('/');
    const assets = [...linked, ...(await assetsOf(linked.find((path) => path.endsWith('.css'))!))];
    expect(new Set(assets.map((path) => extname(path)))).toEqual(new Set(['.js', '.css', '.svg', '.woff2']));
    for (const path of assets)
      expect([path, (await fetch(adminUrl + path, { method: 'HEAD' })).status]).toEqual([path, 200]);

    expect(await deployment.cli(['send', 'notes', join(installed, 'examples/upload.jsonl')])).toMatchObject({
      code: 0,
    });
    await deployment.api().caughtUp();
    expect(await deployment.api().list('/groups')).toMatchObject([{ state: 'ready', ready: 3 }]);
    expect(readFileSync(bin, 'utf8')).toMatch(/^#!\/usr\/bin\/env node\n/);
  });
});
