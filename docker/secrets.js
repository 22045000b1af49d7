// Fills the secret volumes of docker-compose.yml. What is there already stays, unless a new value is given.
import { randomBytes } from 'node:crypto';
import { existsSync, readFileSync, renameSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';

const { SECRETS_DIR, DATABASE_ADDRESS, NOTES_SECRET, ANYNOTE_SECRET } = process.env;

/** Gives the file's value. It is written whole or not at all, so an interrupted run leaves no empty secret. */
function keep(name, { given, generate }) {
  const path = join(SECRETS_DIR, name);
  if (given || !existsSync(path)) {
    writeFileSync(`${path}.new`, given || generate(), { mode: 0o600, flush: true });
    renameSync(`${path}.new`, path);
    console.log(`Wrote ${name}`);
  }
  return readFileSync(path, 'utf8');
}

function random(bytes, encoding, prefix = '') {
  return () => prefix + randomBytes(bytes).toString(encoding);
}

const password = keep('store/password', { generate: random(24, 'hex') });
keep('store/url', { given: `postgres://hooklog:${password}@${DATABASE_ADDRESS}/hooklog` });
keep('admin/token', { generate: random(32, 'base64url') });
keep('encryption/key', { generate: random(32, 'base64') });
keep('sources/notes', { given: NOTES_SECRET, generate: random(32, 'base64', 'whsec_') });
keep('sources/anynote', { given: ANYNOTE_SECRET, generate: random(16, 'hex', 'whsec_') });
