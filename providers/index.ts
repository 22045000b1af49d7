import { readdirSync } from 'node:fs';
import { preload } from '../lib/preload.js';
import type { FullDefinition } from '../lib/providers/provider.js';
import type { ProviderSet } from '../lib/providers/registry.js';
import { anynote } from './anynote/provider.js';
import { notes } from './notes/provider.js';

/** Every other file of this folder is a provider, so a new one needs no entry here. */
const files = readdirSync(new URL('.', import.meta.url)).filter((name) =>
  /^(?!index\.)[\w-]+\.[jt]s$/.test(name),
);
preload(import.meta.url, ...files.map((name) => `./${name}`));
const modules = await Promise.all(
  files.map((name) => import(new URL(name, import.meta.url).href) as Promise<{ default: FullDefinition }>),
);

export const builtInProviders: ProviderSet = {
  definitions: [notes, anynote, ...modules.map((module) => module.default)],
  fallback: 'standard',
  starters: [notes.kind, anynote.kind],
};
