import { lstatSync, statSync } from 'node:fs';
import { dirname, resolve } from 'node:path';
import { described, list, mapping, Place, refined, safe, text } from './fields.js';
import type { Settings } from './settings.js';
import { sources } from './source-fields.js';
import type { DeclaredSource } from './sources.js';
import { subscriptions } from './subscription-fields.js';
import type { DeclaredSubscription } from './subscriptions.js';
import { readYamlFile, type Fault, type Path } from './yaml-file.js';

/** What `hooklog.yaml` declares. */
export interface ConfigFile {
  /** Absolute. Undefined when there is no file. */
  path: string | undefined;
  sources: DeclaredSource[];
  subscriptions: DeclaredSubscription[];
  /** The absolute paths of the user's own providers. */
  providers: string[];
  /** Each projection's absolute path, and the file and line that name it. */
  projections: Map<string, string>;
  faults: Fault[];
}

export const DEFAULT_NAME = 'hooklog.yaml';
const MISTAKEN_NAME = 'hooklog.yml';

function isFile(path: string): boolean {
  try {
    return statSync(path).isFile();
  } catch {
    return false;
  }
}

const script = refined(text, (written, place) => {
  const { folder } = place.reading;
  const path = resolve(folder, written);
  if (isFile(path)) return { path, place };
  return place.fault(`names ${safe(written) ?? 'a path'}, which is not a file: give its path from ${folder}`);
});

const scripts = refined(list(script), (entries) => {
  const origins = new Map<string, string>();
  for (const { path, place } of entries) {
    if (origins.has(path)) place.fault(`is already listed, at ${origins.get(path)}: remove one`);
    else origins.set(path, place.reading.origin(place.path));
  }
  return origins;
});

const wholeFile = mapping(
  {
    sources: described('The senders, by name. Each receives at POST /webhooks/<name>', sources),
    subscriptions: described('Who gets their events, by name', subscriptions),
    providers: described('The files of your own providers, relative to this file', scripts),
    projections: described('The files of your own projections, relative to this file', scripts),
  },
  // As in Compose, keys that start with x- are a place for YAML anchors.
  { ignored: /^x-/ },
);

/** Published as schemas/hooklog.schema.json. */
export function configFileSchema(): object {
  return { $schema: 'http://json-schema.org/draft-07/schema#', title: DEFAULT_NAME, ...wholeFile.schema() };
}

export function noConfigFile(faults: Fault[] = []): ConfigFile {
  return { path: undefined, sources: [], subscriptions: [], providers: [], projections: new Map(), faults };
}

/** Reads the file that `HOOKLOG_CONFIG` names, if it names one. */
export function readNamedConfigFile(settings: Settings): ConfigFile {
  const file = settings.get('CONFIG', String);
  return file === undefined ? noConfigFile() : readConfigFile(file, settings);
}

/** Reads the file that `HOOKLOG_CONFIG` names, or else the one in the working folder. */
export function findConfigFile(settings: Settings): ConfigFile {
  // A link whose target has gone counts as a file, so that it is reported.
  const exists = (name: string): boolean => lstatSync(name, { throwIfNoEntry: false }) !== undefined;
  if (settings.isSet('CONFIG')) return readNamedConfigFile(settings);
  if (exists(DEFAULT_NAME)) return readConfigFile(DEFAULT_NAME, settings);
  if (!exists(MISTAKEN_NAME)) return noConfigFile();
  const message = `hooklog reads ${DEFAULT_NAME}: rename this file, or set HOOKLOG_CONFIG=${MISTAKEN_NAME}`;
  return noConfigFile([{ file: MISTAKEN_NAME, message }]);
}

function readConfigFile(file: string, settings: Settings): ConfigFile {
  const { content, faults, lineOf, isQuoted } = readYamlFile(file);
  const path = resolve(file);
  const top = new Place({
    folder: dirname(path),
    settings,
    isQuoted,
    origin: (at: Path) => `${file}:${lineOf(at)}`,
    locate: (at: Path) => ({ file, line: lineOf(at) }),
    report: (at: Path, message: string) => faults.push({ file, line: lineOf(at), message }),
  });
  // A file that was cut short while it was written must not pass for one that declares nothing.
  if (content === null) top.fault('is empty: declare sources or projections in it, or delete it');
  const given = content == null ? undefined : wholeFile.read(content, top);
  faults.sort((a, b) => (a.line ?? 0) - (b.line ?? 0));
  return {
    path,
    sources: given?.sources ?? [],
    subscriptions: given?.subscriptions ?? [],
    providers: [...(given?.providers?.keys() ?? [])],
    projections: given?.projections ?? new Map<string, string>(),
    faults,
  };
}
