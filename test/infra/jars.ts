import { existsSync } from 'node:fs';
import { mkdir, mkdtemp, rename, rm, writeFile } from 'node:fs/promises';
import { homedir } from 'node:os';
import { join } from 'node:path';
import { run } from './tools.js';

export const KAFKA_VERSION = '4.1.1';
export const REGISTRY_VERSION = '2.3.1.Final';

/** Trades peak speed for a quick start and a small process. */
export const QUICK_JVM = [
  '-Xmx512m',
  '-XX:+UseSerialGC',
  '-XX:TieredStopAtLevel=1',
  '-XX:-UsePerfData',
  // Checking the bytecode of each class takes a sixth of a broker's start.
  '-XX:+UnlockDiagnosticVMOptions',
  '-XX:-BytecodeVerificationRemote',
];

const CACHE = join(process.env.XDG_CACHE_HOME || join(homedir(), '.cache'), 'hooklog');
const MAVEN_PLUGIN = 'org.apache.maven.plugins:maven-dependency-plugin:3.8.1';

/** The class path of Apache Kafka's broker and tools. */
export async function kafkaClassPath(): Promise<string> {
  const dependencies = [
    ['org.apache.kafka', 'kafka_2.13', KAFKA_VERSION],
    ['org.slf4j', 'slf4j-simple', '1.7.36'],
  ].map(
    ([group, artifact, version]) =>
      `<dependency><groupId>${group}</groupId><artifactId>${artifact}</artifactId><version>${version}</version></dependency>`,
  );
  return join(await resolve(`kafka-${KAFKA_VERSION}`, dependencies, ['copy-dependencies']), '*');
}

/** The runnable jar of Apicurio's schema registry. */
export async function registryJar(): Promise<string> {
  const artifact = `-Dartifact=io.apicurio:apicurio-registry-app:${REGISTRY_VERSION}:tar.gz:all`;
  const folder = await resolve(`apicurio-${REGISTRY_VERSION}`, [], ['unpack', artifact]);
  return join(folder, `apicurio-registry-app-${REGISTRY_VERSION}-runner.jar`);
}

/** Has Maven fill a cache folder once. The folder appears by a rename, so nobody sees half of one. */
async function resolve(name: string, dependencies: string[], [goal, ...args]: string[]): Promise<string> {
  const folder = join(CACHE, name);
  if (existsSync(folder)) return folder;
  await mkdir(CACHE, { recursive: true });
  const work = await mkdtemp(`${folder}.partial-`);
  try {
    await writeFile(
      join(work, 'pom.xml'),
      `<project><modelVersion>4.0.0</modelVersion><groupId>hooklog</groupId><artifactId>servers</artifactId>
       <version>0</version><dependencies>${dependencies.join('')}</dependencies></project>`,
    );
    const output = join(work, 'jars');
    const options = [
      '-q',
      '-B',
      `-Dmaven.repo.local=${join(work, 'repository')}`,
      `-DoutputDirectory=${output}`,
    ];
    await run('mvn', [...options, `${MAVEN_PLUGIN}:${goal}`, ...args], { cwd: work }).catch((error) => {
      throw new Error(`Maven could not get ${name}:\n${error.stdout || error.message}`);
    });
    await rename(output, folder).catch((error) => {
      if (!existsSync(folder)) throw error;
    });
    return folder;
  } finally {
    await rm(work, { recursive: true, force: true });
  }
}
