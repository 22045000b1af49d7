import Fastify, { type FastifyInstance, type FastifyReply } from 'fastify';
import { OperatorError } from '../../lib/errors.js';
import { drain, listen } from '../../lib/listen.js';
import { answerNoRoute, sendProblem, unroutableAsProblems } from '../../lib/problem.js';
import type { Service, ServiceContext } from '../../lib/service.js';
import { addHealthRoutes, problemsOf } from '../../lib/telemetry/health.js';
import { Budget } from './body.js';
import { startKeepers } from './keepers.js';
import { OUTCOMES, Tally } from './outcomes.js';
import { Receiver, type Receipt } from './receiver.js';
import { Turns } from './turns.js';

const QUEUE_BYTES = 32 * 1024 * 1024;
const POOL_BYTES = 256 * 1024;
const RETRY_AFTER_SECONDS = 5;
const HEADER_BYTES = 16 * 1024;

function createServer(): FastifyInstance {
  const app = Fastify({
    routerOptions: { ignoreTrailingSlash: true, ignoreDuplicateSlashes: true, maxParamLength: HEADER_BYTES },
    ...unroutableAsProblems,
    // No provider waits this long for its answer.
    requestTimeout: 30_000,
    // Longer than a load balancer's idle time, so that it is never we who close a connection under its request.
    keepAliveTimeout: 75_000,
    return503OnClosing: false,
    http: { headersTimeout: 10_000, connectionsCheckingInterval: 1000, maxHeaderSize: HEADER_BYTES },
  });
  app.setNotFoundHandler(answerNoRoute);
  // Keeps Fastify from reading the body, which it would refuse for a missing or odd content type.
  return app.addHttpMethod('POST', { hasBody: false, overrideExisting: true });
}

function answer(reply: FastifyReply, { outcome, challenge }: Receipt): void {
  const { status, detail } = OUTCOMES[outcome];
  if (challenge !== undefined) void reply.type('text/plain; charset=utf-8').send(challenge);
  else if (status === 200) void reply.send();
  else {
    if (status === 503) void reply.header('retry-after', RETRY_AFTER_SECONDS);
    void sendProblem(reply, status, detail);
  }
}

/** The public side. It needs the log and nothing else, so it goes on accepting while the store is down. */
export async function startIngest(context: ServiceContext): Promise<Service> {
  const { config, logger } = context;
  const { maxBodyBytes } = config;
  if (config.sources.length === 0) {
    throw new OperatorError(
      'no source is declared: set HOOKLOG_SOURCE_<NAME>_SECRET, such as HOOKLOG_SOURCE_NOTES_SECRET',
    );
  }
  // Every record and every batch is a buffer that is soon garbage, and costs less when cut from a large block.
  Buffer.poolSize = POOL_BYTES;
  const log = await context.log();
  const budget = new Budget(Math.max(QUEUE_BYTES, 4 * maxBodyBytes));
  const intake = { log, encode: await context.codec.encoder(), budget, turns: new Turns(), maxBodyBytes };
  const keepers = startKeepers(context);
  const sources = new Map(
    config.sources.map((source) => [
      source.name,
      { receiver: new Receiver(source, intake, keepers.of(source)), tally: new Tally(source.name, logger) },
    ]),
  );
  const strangers = new Tally('', logger);
  let stopping = false;

  const app = createServer();
  app.post<{ Params: { source: string } }>('/webhooks/:source', (request, reply) => {
    const source = sources.get(request.params.source);
    const finish = (receipt: Receipt): void => {
      (source?.tally ?? strangers).count(receipt.outcome, receipt.cause);
      keepers.count(request.params.source, receipt.outcome);
      if (stopping) void reply.header('connection', 'close');
      answer(reply, receipt);
    };
    if (!source) finish({ outcome: 'unknown_source' });
    else if (stopping) finish({ outcome: 'stopping' });
    else void source.receiver.receive(request.raw).then(finish);
  });

  const problems = (): Promise<string[]> =>
    stopping ? Promise.resolve(['shutting down']) : problemsOf(log.check());
  // The reasons name brokers and files, which the public port keeps to itself.
  addHealthRoutes(app, async () => ((await problems()).length > 0 ? ['cannot accept webhooks now'] : []));
  const url = await listen(app, config.ingestListen, 'HOOKLOG_INGEST_LISTEN');
  logger.info({ url, sources: [...sources.keys()] }, 'ingest is listening');

  return {
    url,
    problems,
    async stop(): Promise<void> {
      stopping = true;
      await drain(app);
      await keepers.stop();
    },
  };
}
