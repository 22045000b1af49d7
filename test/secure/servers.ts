import { readFile, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import kafkajs, { type AclEntry, type ITopicConfig } from 'kafkajs';
import { ROOT } from '../infra/build.js';
import { type KafkaCluster, startKafkaCluster } from '../infra/kafka.js';
import { type Postgres, startPostgres } from '../infra/postgres.js';
import { withDatabase } from '../support/servers.js';
import { waitFor } from '../support/wait.js';
import type { Certificates } from './certificates.js';

/** Every account's password. */
export const PASSWORD = 'c0rrect-horse-battery';

const { AclOperationTypes, AclPermissionTypes, AclResourceTypes, ResourcePatternTypes } = kafkajs;

const operations = () => readFile(join(ROOT, 'docs/operations.md'), 'utf8');

/** The rows of the ACL table in docs/operations.md, granted to `user`. */
export async function documentedAcls(user: string): Promise<AclEntry[]> {
  const rows = (await operations()).matchAll(/^\| (Topic|Group) +\| `(.+?)` +\| (\w+) +\| (.+?) +\|/gm);
  return [...rows].flatMap(([, type, name, pattern, allowed]) =>
    allowed!.split(', ').map((operation) => ({
      principal: `User:${user}`,
      host: '*',
      permissionType: AclPermissionTypes.ALLOW,
      resourceType: AclResourceTypes[constant(type!) as 'TOPIC'],
      resourceName: name!,
      resourcePatternType: ResourcePatternTypes[constant(pattern!) as 'LITERAL'],
      operation: AclOperationTypes[constant(operation) as 'READ'],
    })),
  );
}

/** The topics that docs/operations.md creates, but for one broker. */
async function documentedTopics(): Promise<ITopicConfig[]> {
  const commands = (await operations()).matchAll(/^\$create --topic (\S+) --partitions (\d+)(.*\n.*)/gm);
  return [...commands].map(([, topic, partitions, flags]) => ({
    topic: topic!,
    numPartitions: Number(partitions),
    configEntries: [...flags!.matchAll(/--config ([\w.]+)=(\S+)/g)]
      .map(([, name, value]) => ({ name: name!, value: value! }))
      .filter(({ name }) => name !== 'min.insync.replicas'),
  }));
}

const constant = (name: string) => name.replace(/\B[A-Z]/g, '_$&').toUpperCase();

/** One broker that takes only TLS with SCRAM, denies what no ACL allows, and has the documented topics. */
export async function startGuardedKafka(
  { folder, cert, key }: Certificates,
  users: string[],
  acl: AclEntry[],
): Promise<KafkaCluster> {
  const keystore = join(folder, 'keystore.pem');
  await writeFile(keystore, [await readFile(key), await readFile(cert)]);
  const mechanisms = ['SCRAM-SHA-256', 'SCRAM-SHA-512'];
  const login = 'org.apache.kafka.common.security.scram.ScramLoginModule required;';
  const cluster = await startKafkaCluster({
    clientProtocol: 'SASL_SSL',
    formatArguments: users.flatMap((user) =>
      mechanisms.flatMap((mechanism) => ['--add-scram', `${mechanism}=[name=${user},password=${PASSWORD}]`]),
    ),
    properties: {
      'ssl.keystore.type': 'PEM',
      'ssl.keystore.location': keystore,
      'sasl.enabled.mechanisms': mechanisms.join(),
      'listener.name.client.scram-sha-256.sasl.jaas.config': login,
      'listener.name.client.scram-sha-512.sasl.jaas.config': login,
      'authorizer.class.name': 'org.apache.kafka.metadata.authorizer.StandardAuthorizer',
      'super.users': 'User:ANONYMOUS',
    },
  });
  const topics = await documentedTopics();
  await cluster.admin(async (admin) => {
    await admin.createAcls({ acl });
    await admin.createTopics({
      waitForLeaders: false,
      topics,
    });
    await waitFor('the topics', () => Promise.all(topics.map(({ topic }) => admin.fetchTopicOffsets(topic))));
  });
  return cluster;
}

/** A server that takes the role `app` only over TLS. That role owns the schema `hooklog` and nothing else. */
export async function startGuardedPostgres({ cert, key }: Certificates): Promise<Postgres> {
  const postgres = await startPostgres({
    settings: { ssl: 'on' },
    files: {
      'server.crt': await readFile(cert),
      'server.key': await readFile(key),
      'pg_hba.conf':
        'hostssl all app 127.0.0.1/32 scram-sha-256\nhost all hooklog 127.0.0.1/32 scram-sha-256\n',
    },
  });
  await withDatabase({ databaseUrl: postgres.url }, (client) =>
    client.query(`revoke all on database postgres from public;
      create role app login password '${PASSWORD}';
      grant connect on database postgres to app;
      create schema hooklog authorization app`),
  );
  return postgres;
}
