import { stringify } from 'node:querystring';
import type { Config } from '../../lib/config/config.js';
import { loadClientConfig, secretsFile } from '../../lib/config/load.js';
import { describeError, OperatorError } from '../../lib/errors.js';
import type { Page } from '../../lib/store/paging.js';
import { httpRequest, type HttpAnswer } from './http-request.js';

export type Query = Record<string, string | number | boolean | undefined>;

export interface Call {
  query?: Query;
  body?: unknown;
  signal?: AbortSignal;
}

/** The API did not answer, or said that its log or store is unreachable. Trying again can help. */
export class ApiUnavailable extends OperatorError {}

/** The API answered with an error that trying again will not change. */
export class ApiError extends OperatorError {
  constructor(
    message: string,
    readonly status: number,
  ) {
    super(message);
  }
}

export function hasStatus(error: unknown, status: number): boolean {
  return error instanceof ApiError && error.status === status;
}

/** A proxy in front of hooklog answers 502 or 504 while hooklog restarts. */
const UNAVAILABLE = [502, 503, 504];

/** How commands reach a running hooklog. Paths are below `/api/v1`. */
export class ApiClient {
  constructor(private readonly config: Pick<Config, 'adminUrl' | 'adminToken' | 'dataDir'>) {}

  async json<Answer>(method: string, path: string, call: Call = {}): Promise<Answer> {
    const { body } = await this.send(method, path, call);
    const text = await body.text().catch((error: unknown) => this.unreachable(error));
    return (text === '' ? undefined : JSON.parse(text)) as Answer;
  }

  /** The items of a list, page after page, up to `most`. */
  async *each<Item>(path: string, query: Query = {}, most = Infinity): AsyncGenerator<Item> {
    let cursor: string | undefined;
    let left = most;
    do {
      const limit = Math.min(left, 1000);
      const page = await this.json<Page<Item>>('GET', path, { query: { ...query, limit, cursor } });
      yield* page.items;
      left -= page.items.length;
      cursor = page.next_cursor ?? undefined;
    } while (cursor !== undefined && left > 0);
  }

  async list<Item>(path: string, query: Query = {}, most = Infinity): Promise<Item[]> {
    const items: Item[] = [];
    for await (const item of this.each<Item>(path, query, most)) items.push(item);
    return items;
  }

  /** Throws the API's own explanation unless the answer is a 2xx. */
  async send(method: string, path: string, { query = {}, body, signal }: Call = {}): Promise<HttpAnswer> {
    const { adminUrl, adminToken, dataDir } = this.config;
    if (adminToken === undefined) {
      throw new OperatorError(
        `HOOKLOG_ADMIN_TOKEN is not set, and there is no ${secretsFile(dataDir)}: start hooklog in this folder first`,
      );
    }
    const url = new URL(adminUrl);
    const search = stringify(
      Object.fromEntries(Object.entries(query).filter(([, value]) => value !== undefined)),
    );
    const answer = await httpRequest(url, {
      path: `${url.pathname.replace(/\/+$/, '')}/api/v1${path}${search && `?${search}`}`,
      method,
      headers: {
        authorization: `Bearer ${adminToken}`,
        ...(body !== undefined && { 'content-type': 'application/json' }),
      },
      body: body === undefined ? undefined : JSON.stringify(body),
      signal,
    }).catch((error: unknown) => this.unreachable(error));
    if (answer.statusCode < 300) return answer;

    const { detail } = (await answer.body.json().catch(() => ({}))) as { detail?: string };
    const message = detail ?? `${adminUrl} answered ${answer.statusCode}; is it hooklog's API?`;
    throw UNAVAILABLE.includes(answer.statusCode)
      ? new ApiUnavailable(message)
      : new ApiError(message, answer.statusCode);
  }

  private unreachable(error: unknown): never {
    throw new ApiUnavailable(
      `cannot reach hooklog at ${this.config.adminUrl} (HOOKLOG_ADMIN_URL): ${describeError(error)}`,
    );
  }
}

/** The hooklog that the settings name. */
export function connect(): ApiClient {
  return new ApiClient(loadClientConfig());
}
