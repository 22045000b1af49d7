// Calls the methods of an object in another thread or process.
import { describeError, OperatorError } from './errors.js';

export interface Channel {
  send(message: object): void;
  listen(listener: (message: unknown) => void): void;
}

type Method = (...args: never[]) => Promise<unknown>;
export type Methods<Of> = Record<keyof Of, Method>;

interface Call {
  id: number;
  method: string;
  args: never[];
}

interface Answer {
  id: number;
  result?: unknown;
  error?: string;
}

/** The other side ended before it answered. */
export class Ended extends OperatorError {}

export function serve<Of extends Methods<Of>>(channel: Channel, methods: Of): void {
  channel.listen((message) => {
    const { id, method, args } = message as Call;
    methods[method as keyof Of](...args).then(
      (result) => channel.send({ id, result } satisfies Answer),
      (error: unknown) => channel.send({ id, error: describeError(error) } satisfies Answer),
    );
  });
}

export class Client<Of extends Methods<Of>> {
  readonly #waiting = new Map<number, { resolve(result: never): void; reject(error: Error): void }>();
  #lastId = 0;
  #ended: Ended | undefined;

  constructor(private readonly channel: Channel) {
    channel.listen((message) => {
      const { id, result, error } = (message ?? {}) as Answer;
      const call = this.#waiting.get(id);
      this.#waiting.delete(id);
      if (error === undefined) call?.resolve(result as never);
      else call?.reject(new OperatorError(error));
    });
  }

  /** An error on the other side becomes an `OperatorError` with its message. */
  call<Name extends keyof Of & string>(
    method: Name,
    ...args: Parameters<Of[Name]>
  ): Promise<Awaited<ReturnType<Of[Name]>>> {
    if (this.#ended) return Promise.reject(this.#ended);
    const id = ++this.#lastId;
    return new Promise((resolve, reject) => {
      this.#waiting.set(id, { resolve, reject });
      this.channel.send({ id, method, args });
    });
  }

  /** Fails the calls that wait, and all later ones. */
  end(reason: string): void {
    this.#ended = new Ended(reason);
    for (const call of this.#waiting.values()) call.reject(this.#ended);
    this.#waiting.clear();
  }
}
