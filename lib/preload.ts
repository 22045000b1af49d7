import { createRequire } from 'node:module';

/**
 * Makes a later `import()` of these modules cheap. `import()` reads each file through Node's thread pool, in four
 * steps. `require()` reads it in one, which for hundreds of small files takes much less CPU time.
 *
 * Call it only while no `import()` is under way on this thread, and only for modules that reach no top-level `await`:
 * Node refuses both. `from` is the caller's `import.meta.url`.
 */
export function preload(from: string, ...specifiers: string[]): void {
  // Node 22 before 22.12 cannot require an ES module. Tests that import the TypeScript source have their own loader.
  if (!process.features.require_module || !from.endsWith('.js')) return;
  const require = createRequire(from);
  for (const specifier of specifiers) require(specifier);
}
