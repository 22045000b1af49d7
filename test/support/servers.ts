import type { Admin, Kafka } from 'kafkajs';
import pg from 'pg';
import { clientOf, withAdmin as withAdminAt } from '../infra/kafka.js';
import type { Servers } from '../infra/servers.js';

export type { Servers };

export function kafkaClient({ kafkaBrokers }: Pick<Servers, 'kafkaBrokers'>): Kafka {
  return clientOf(kafkaBrokers);
}

export async function withAdmin<T>(
  servers: Pick<Servers, 'kafkaBrokers'>,
  use: (admin: Admin) => Promise<T>,
): Promise<T> {
  return withAdminAt(servers.kafkaBrokers, use);
}

export async function withDatabase<T>(
  { databaseUrl }: Pick<Servers, 'databaseUrl'>,
  use: (client: pg.Client) => Promise<T>,
): Promise<T> {
  const client = new pg.Client(databaseUrl);
  await client.connect();
  return use(client).finally(() => client.end());
}

/** Removes a namespace's topics and its PostgreSQL schema. */
export async function dropNamespace(servers: Servers, namespace: string): Promise<void> {
  await withDatabase(servers, (client) => client.query(`DROP SCHEMA IF EXISTS "${namespace}" CASCADE`));
  await withAdmin(servers, async (admin) => {
    const topics = (await admin.listTopics()).filter((topic) => topic.startsWith(`${namespace}.`));
    if (topics.length > 0) await admin.deleteTopics({ topics, timeout: 30_000 });
  });
}
