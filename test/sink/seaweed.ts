import { mkdirSync, mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { dirname, join } from 'node:path';
import {
  CreateBucketCommand,
  GetObjectCommand,
  ListObjectsV2Command,
  PutObjectCommand,
  S3Client,
} from '@aws-sdk/client-s3';
import { freePort, startChild } from '../infra/child.js';
import type { Env } from '../support/command.js';

const Bucket = 'lake';
const credentials = { accessKeyId: 'test-key', secretAccessKey: 'test-secret' };

export interface S3Server {
  port: number;
  /** The settings of a sink that writes below this prefix, through another port if one is given. */
  env(prefix: string, port?: number): Env;
  /** Copies the objects below a prefix into a folder. */
  download(prefix: string, folder: string): Promise<void>;
  close(): Promise<void>;
}

/** A real S3 server, SeaweedFS, on loopback only, that checks signatures and has one bucket. */
export async function startS3(): Promise<S3Server> {
  const dir = mkdtempSync(join(tmpdir(), 'hooklog-s3-'));
  const identity = {
    name: 'test',
    credentials: [{ accessKey: credentials.accessKeyId, secretKey: credentials.secretAccessKey }],
    actions: ['Admin', 'Read', 'Write', 'List'],
  };
  writeFileSync(join(dir, 's3.json'), JSON.stringify({ identities: [identity] }));
  const port = await freePort();
  const args = ['server', `-dir=${dir}`, '-ip=127.0.0.1', '-ip.bind=127.0.0.1', '-master.telemetry=false'];
  args.push('-s3', `-s3.config=${dir}/s3.json`, `-s3.port=${port}`, '-s3.port.iceberg=0');
  args.push(`-s3.localSocket=${dir}/s3.sock`, `-filer.localSocket=${dir}/filer.sock`);
  args.push(
    '-master.volumeSizeLimitMB=16',
    '-volume.max=32',
    '-volume.minFreeSpace=0',
    '-master.raftHashicorp',
  );
  for (const name of ['master.port', 'volume.port', 'filer.port']) args.push(`-${name}=${await freePort()}`);
  for (const name of ['master', 'volume', 'filer', 's3']) args.push(`-${name}.port.grpc=${await freePort()}`);
  const server = startChild('weed', args, { cwd: dir });

  const endpoint = `http://127.0.0.1:${port}`;
  const client = new S3Client({
    endpoint,
    credentials,
    region: 'us-east-1',
    forcePathStyle: true,
    maxAttempts: 1,
  });
  await server.until('the bucket', async () =>
    Boolean(await client.send(new CreateBucketCommand({ Bucket }))),
  );
  await server.until('a first object', async () =>
    Boolean(await client.send(new PutObjectCommand({ Bucket, Key: 'probe', Body: 'x'.repeat(4096) }))),
  );

  return {
    port,
    env: (prefix, through = port) => ({
      HOOKLOG_SINK_URL: `s3://${Bucket}/${prefix}`,
      HOOKLOG_SINK_S3_ENDPOINT: `http://127.0.0.1:${through}`,
      HOOKLOG_SINK_S3_ACCESS_KEY_ID: credentials.accessKeyId,
      HOOKLOG_SINK_S3_SECRET_ACCESS_KEY: credentials.secretAccessKey,
      AWS_EC2_METADATA_DISABLED: 'true',
    }),
    async download(prefix, folder) {
      const { Contents = [] } = await client.send(new ListObjectsV2Command({ Bucket, Prefix: `${prefix}/` }));
      for (const { Key } of Contents) {
        const { Body } = await client.send(new GetObjectCommand({ Bucket, Key }));
        const path = join(folder, Key!.slice(prefix.length));
        mkdirSync(dirname(path), { recursive: true });
        writeFileSync(path, await Body!.transformToByteArray());
      }
    },
    async close() {
      client.destroy();
      await server.end('SIGKILL');
      rmSync(dir, { recursive: true, force: true });
    },
  };
}
