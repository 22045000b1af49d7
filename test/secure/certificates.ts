import { mkdtemp, rm } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { run } from '../infra/tools.js';

/** Paths of PEM files. */
export interface Certificates {
  folder: string;
  ca: string;
  /** An authority that has signed nothing. */
  otherCa: string;
  /** For 127.0.0.1 and no name, unless others were asked for. */
  cert: string;
  key: string;
  remove(): Promise<void>;
}

export async function makeCertificates(names = 'IP:127.0.0.1'): Promise<Certificates> {
  const folder = await mkdtemp(join(tmpdir(), 'hooklog-tls-'));
  const path = (name: string) => join(folder, name);
  const request = 'req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 2'.split(' ');
  const make = (name: string, ...more: string[]) =>
    run(
      'openssl',
      [...request, '-subj', `/CN=${name}`, '-keyout', `${name}.key`, '-out', `${name}.pem`, ...more],
      { cwd: folder },
    );
  await Promise.all([make('ca'), make('other-ca')]);
  const extensions = [`subjectAltName=${names}`, 'basicConstraints=CA:FALSE'];
  await make('server', '-CA', 'ca.pem', '-CAkey', 'ca.key', ...extensions.flatMap((e) => ['-addext', e]));
  return {
    folder,
    ca: path('ca.pem'),
    otherCa: path('other-ca.pem'),
    cert: path('server.pem'),
    key: path('server.key'),
    remove: () => rm(folder, { recursive: true, force: true }),
  };
}
