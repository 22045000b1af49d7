import kafkajs from 'kafkajs';
import { afterAll, beforeAll, describe, expect, it } from 'vitest';
import type { KafkaCluster } from '../infra/kafka.js';
import type { Postgres } from '../infra/postgres.js';
import { embeddedOnly } from '../infra/servers.js';
import { lacks } from '../infra/tools.js';
import { embedded, ownDeployment } from '../support/backends.js';
import type { Env } from '../support/command.js';
import { created, ready, upload } from '../support/events.js';
import { referenceModel } from '../support/model.js';
import { withDatabase } from '../support/servers.js';
import { newSecret } from '../support/signers.js';
import { waitFor } from '../support/wait.js';
import { type Certificates, makeCertificates } from './certificates.js';
import { documentedAcls, PASSWORD, startGuardedKafka, startGuardedPostgres } from './servers.js';

const WRONG_PASSWORD = 'not-the-passw0rd';

describe.skipIf(embeddedOnly || lacks('java', 'mvn', 'initdb', 'openssl'))('on guarded servers', () => {
  let certificates: Certificates;
  let kafka: KafkaCluster;
  let postgres: Postgres;

  const databaseUrl = ({ password = PASSWORD, ca = certificates.ca, mode = 'verify-full' } = {}) =>
    `postgres://app:${password}@127.0.0.1:${postgres.port}/postgres?sslmode=${mode}` +
    (mode === 'disable' ? '' : `&sslrootcert=${ca}`);

  // The servers are named by hand, since the test support would clean up over plain text.
  const deploy = (env: Env = {}) =>
    ownDeployment(embedded, {
      env: {
        HOOKLOG_NAMESPACE: 'hooklog',
        HOOKLOG_KAFKA_BROKERS: kafka.bootstrap,
        HOOKLOG_KAFKA_TLS_CA_FILE: certificates.ca,
        HOOKLOG_KAFKA_SASL_MECHANISM: 'scram-sha-512',
        HOOKLOG_KAFKA_SASL_USERNAME: 'documented',
        HOOKLOG_KAFKA_SASL_PASSWORD: PASSWORD,
        HOOKLOG_DATABASE_URL: databaseUrl(),
        ...env,
      },
    });

  beforeAll(async () => {
    certificates = await makeCertificates();
    const { DESCRIBE_CONFIGS, WRITE } = kafkajs.AclOperationTypes;
    const without = async (user: string, lacking: number) =>
      (await documentedAcls(user)).filter(({ operation }) => operation !== lacking);
    const acl = [
      ...(await documentedAcls('documented')),
      ...(await without('blind', DESCRIBE_CONFIGS)),
      ...(await without('reader', WRITE)),
    ];
    [kafka, postgres] = await Promise.all([
      startGuardedKafka(certificates, ['documented', 'blind', 'reader', 'stranger'], acl),
      startGuardedPostgres(certificates),
    ]);
  });

  afterAll(() => Promise.all([kafka?.close(), postgres?.close(), certificates?.remove()]));

  it('ingests, folds, rebuilds and keeps rejected requests with only the documented rights', async () => {
    const deployment = deploy();
    const instance = await deployment.start();
    const api = deployment.api('notes');
    const events = [...upload('handbook', 1, 3), ready('handbook', [1, 2, 3])];
    await deployment.sender().send(...events);
    await api.caughtUp();
    expect(await deployment.cli(['rebuild', 'notes'])).toMatchObject({ code: 0 });
    expect(await api.readModels()).toEqual(referenceModel(events));

    await deployment.sender().post(created({ id: 4 }), { secret: newSecret('notes') });
    await waitFor('the quarantine', async () => (await api.list('/rejected')).length === 1);
    await waitFor('the group to report its offsets', async () => {
      const [topic] = await kafka.admin((admin) => admin.fetchOffsets({ groupId: 'hooklog.notes' }));
      return topic?.partitions.some(({ offset }) => Number(offset) > 0);
    });
    const sessions = await withDatabase({ databaseUrl: postgres.url }, (client) =>
      client.query(
        `select distinct ssl from pg_stat_ssl join pg_stat_activity using (pid) where usename = 'app'`,
      ),
    );
    expect(sessions.rows).toEqual([{ ssl: true }]);
    expect(instance.output).not.toMatch(/not (allowed|authorized)/i);
    expect(instance.output).not.toContain(PASSWORD);
  });

  it("only warns when it may not read the topic's settings, here with SCRAM-SHA-256", async () => {
    const deployment = deploy({
      HOOKLOG_KAFKA_SASL_USERNAME: 'blind',
      HOOKLOG_KAFKA_SASL_MECHANISM: 'scram-sha-256',
    });
    const instance = await deployment.start(['ingest']);
    await deployment.sender().send(created({ id: 10 }));
    expect(instance.output).toContain('not allowed to read the settings of topic hooklog.events');
  });

  it('answers 503 and logs why when it may not write', async () => {
    const deployment = deploy({ HOOKLOG_KAFKA_SASL_USERNAME: 'reader' });
    const instance = await deployment.start(['ingest']);
    expect((await deployment.sender().post(created({ id: 11 }))).status).toBe(503);
    await waitFor('the cause', () => instance.output.includes('TOPIC_AUTHORIZATION_FAILED'));
  });

  const noSasl = {
    HOOKLOG_KAFKA_SASL_MECHANISM: undefined,
    HOOKLOG_KAFKA_SASL_USERNAME: undefined,
    HOOKLOG_KAFKA_SASL_PASSWORD: undefined,
  };

  it.each<[string, () => Env, RegExp]>([
    [
      'a wrong Kafka password',
      () => ({ HOOKLOG_KAFKA_SASL_PASSWORD: WRONG_PASSWORD }),
      /invalid credentials.*HOOKLOG_KAFKA_SASL_PASSWORD/,
    ],
    [
      'a mechanism that the broker lacks',
      () => ({ HOOKLOG_KAFKA_SASL_MECHANISM: 'plain' }),
      /does not support the requested SASL mechanism.*HOOKLOG_KAFKA_SASL_MECHANISM/,
    ],
    ['no SASL', () => noSasl, /HOOKLOG_KAFKA_SASL_/],
    ['no TLS', () => ({ HOOKLOG_KAFKA_TLS_CA_FILE: undefined }), /HOOKLOG_KAFKA_TLS/],
    [
      "another authority than the broker's",
      () => ({ HOOKLOG_KAFKA_TLS_CA_FILE: certificates.otherCa }),
      /certificate.*HOOKLOG_KAFKA_TLS_CA_FILE/,
    ],
    [
      'a Kafka user with no rights',
      () => ({ HOOKLOG_KAFKA_SASL_USERNAME: 'stranger' }),
      /topic hooklog\.events.*TOPIC_AUTHORIZATION_FAILED/,
    ],
    [
      'a wrong database password',
      () => ({ HOOKLOG_DATABASE_URL: databaseUrl({ password: WRONG_PASSWORD }) }),
      /HOOKLOG_DATABASE_URL.*password authentication failed/,
    ],
    [
      "another authority than the database's",
      () => ({ HOOKLOG_DATABASE_URL: databaseUrl({ ca: certificates.otherCa }) }),
      /HOOKLOG_DATABASE_URL.*certificate/,
    ],
    [
      'a database URL without TLS',
      () => ({ HOOKLOG_DATABASE_URL: databaseUrl({ mode: 'disable' }) }),
      /HOOKLOG_DATABASE_URL.*no encryption/,
    ],
  ])('refuses to start with %s, and names the cause', async (_, env, cause) => {
    const { code, stdout, stderr } = await deploy(env()).cli(['start', 'notes']);
    expect(stderr).toMatch(cause);
    expect(code).toBe(1);
    expect(stderr).not.toMatch(/^\s+at /m);
    for (const password of [PASSWORD, WRONG_PASSWORD]) expect(stdout + stderr).not.toContain(password);
  });
});
