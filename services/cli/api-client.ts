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
}

/** The API did not answer, or said that its log or store is unreachable. Trying again can help. */
export class ApiUnavailable extends OperatorError {}

/** How commands reach a running hooklog. Paths are below `/api/v1`. */
export class ApiClient {
  constructor(private readonly config: Pick<Config, 'adminUrl' | 'adminToken' | 'dataDir'>) {}

  async json<Answer>(method: string, path: string, call: Call = {}): Promise<Answer> {
    const text = await (await this.send(method, path, call)).body.text();
    return (text === '' ? undefined : JSON.parse(text)) as Answer;
  }

  /** The items of a list, page after page, up to `most`. */
  async list<Item>(path: string, query: Query = {}, most = Infinity): Promise<Item[]> {
    const items: Item[] = [];
    let cursor: string | undefined;
    do {
      const limit = Math.min(most - items.length, 1000);
      const page = await this.json<Page<Item>>('GET', path, { query: { ...query, limit, cursor } });
      items.push(...page.items);
      cursor = page.next_cursor ?? undefined;
    } while (cursor !== undefined && items.length < most);
    return items;
  }

  /** Throws the API's own explanation unless the answer is a 2xx. */
  async send(method: string, path: string, { query = {}, body }: Call = {}): Promise<HttpAnswer> {
    const { adminUrl, adminToken, dataDir } = this.config;
    if (adminToken === undefined) {
      throw new OperatorError(
        `HOOKLOG_ADMIN_TOKEN is not set, and there is no ${secretsFile(dataDir)}: start hooklog in this folder first`,
      );
    }
    const url = new URL(`${adminUrl.replace(/\/+$/, '')}/api/v1${path}`);
    url.search = stringify(
      Object.fromEntries(Object.entries(query).filter(([, value]) => value !== undefined)),
    );
    const answer = await httpRequest(url, {
      method,
      headers: {
        authorization: `Bearer ${adminToken}`,
        ...(body !== undefined && { 'content-type': 'application/json' }),
      },
      body: body === undefined ? undefined : JSON.stringify(body),
    }).catch((error: unknown) => {
      throw new ApiUnavailable(
        `cannot reach hooklog at ${adminUrl} (HOOKLOG_ADMIN_URL): ${describeError(error)}`,
      );
    });
    if (answer.statusCode < 300) return answer;

    const { detail } = (await answer.body.json().catch(() => ({}))) as { detail?: string };
    const message = detail ?? `${adminUrl} answered ${answer.statusCode}; is it hooklog's API?`;
    throw answer.statusCode === 503 ? new ApiUnavailable(message) : new OperatorError(message);
  }
}

/** The hooklog that the settings name. */
export function connect(): ApiClient {
  return new ApiClient(loadClientConfig());
}
