import { ENGINE } from './engine.js';
import { importRule, targetOf } from './imports.js';

/** Packages that only certain folders may import. */
const OWNERS = {
  kafkajs: ['lib/log'],
  pg: ['lib/store'],
  'better-sqlite3': ['lib/store', 'lib/log'],
  standardwebhooks: ['providers/common'],
};

/** The back ends, which only their own folder may name: everything else sees one log and one store. */
const BACK_END = /^(lib\/log)\/(?:kafka\/|sqlite-log)|^(lib\/store)\/(?:postgres|sqlite\.js)/;

/** Decisions, which must be testable without Kafka, SQL or HTTP. */
const PURE =
  /^(lib\/)?providers\/|^services\/(fanout\/(policy|conditions|filter|guard)|projections\/\w+\/fold)\.ts$/;
const IMPURE = ['sql-template-tag', 'fastify', 'undici'];

/** The provider of each built-in projection. They use what a user's projection can use, and that provider. */
const PROVIDER_OF = { notes: 'notes', readiness: 'notes', deletions: 'notes', pages: 'anynote' };

const serviceOf = (path) => /^services\/([^/]+)/.exec(path)?.[1];

/** Why `file` may not import a package, if it may not. */
function packageFault(file, specifier) {
  const [name] = specifier.split('/');
  const owners = OWNERS[name];
  if (owners && !owners.some((folder) => file.startsWith(`${folder}/`))) {
    return `Only ${owners.join(' and ')} may import ${name}.`;
  }
  if (PURE.test(file) && IMPURE.includes(name)) return `This file only decides, and may not import ${name}.`;
  if (name === 'sql-template-tag' && serviceOf(file) === 'api') {
    return 'The API holds no SQL: ask the service that owns the table.';
  }
}

/** Why `file` may not import another file of the project, if it may not. */
function fileFault(file, target) {
  const [from, to] = [serviceOf(file), serviceOf(target)];
  if (target.startsWith('test/')) return 'The product imports no test code.';
  const home = BACK_END.exec(target)?.slice(1).find(Boolean);
  if (home && !file.startsWith(`${home}/`)) return `Only ${home} knows which back end is behind it.`;
  if (ENGINE.test(file) && target.startsWith('providers/')) {
    return 'The engine imports no provider: ask `providerOf(kind)` in lib/providers/registry.ts.';
  }
  if (!to || to === from) return;
  if (!from) return `${file.split('/')[0]} imports no service.`;
  if (to === 'cli') return 'cli wires the services, and none imports it.';
  if (from !== 'api' && from !== 'cli') return 'Only api and cli import a service: move shared code to lib.';
  if (target !== `services/${to}/index.js`) return `Import this service through services/${to}/index.ts.`;
}

/** Why a file of a built-in projection may not import this, if it may not. */
function projectionFault(file, target) {
  const [folder, name] = /^services\/projections\/([^/]+)\//.exec(file) ?? [];
  if (!Object.hasOwn(PROVIDER_OF, name)) return;
  const provider = `providers/${PROVIDER_OF[name]}/index`;
  if (target.startsWith(folder) || ['index.js', `${provider}.js`, 'node:crypto'].includes(target)) return;
  return `A built-in projection imports only its own files, the public index.ts, ${provider}.ts and node:crypto.`;
}

export const boundaries = importRule((file, specifier) => {
  if (!specifier.startsWith('.')) return packageFault(file, specifier) ?? projectionFault(file, specifier);
  const target = targetOf(file, specifier);
  return fileFault(file, target) ?? projectionFault(file, target);
});
