import { createHash } from 'node:crypto';
import { created } from '../support/events.js';

export const BODY_SIZES = { '300 B': 300, '1 KB': 1024, '8 KB': 8192, '256 KB': 262_144 };
export type Size = keyof typeof BODY_SIZES;
export const SIZES = Object.keys(BODY_SIZES) as Size[];

export interface BenchEvent {
  /** `msg_` and 24 hex digits, in no order, as a provider's ids are. */
  id: string;
  body: Buffer;
}

const ENGLISH =
  'the team agreed to move review of a budget for next quarter and ship "draft" notes before Friday with ' +
  'customer feedback on pricing, migration risk owner deadline interview summary should be checked again 2026 14% ✅';

/** Words by language, with how sentences are put together. English is the most frequent. */
const LANGUAGES = [
  ...Array<string[]>(3).fill([ENGLISH, ' ', '. ']),
  [
    'die Besprechung über größere Änderungen wurde für nächste Woche geplant und Kunden prüfen das Angebot',
    ' ',
    '. ',
  ],
  [
    'команда решила перенести обсуждение бюджета на следующий квартал и отправить черновик заказчику до пятницы',
    ' ',
    '. ',
  ],
  ['会議 の 予算 を 来期 に 見直し お客様 から 意見 が あり 資料 は 金曜日 まで 確認 します', '', '。'],
  ['团队 决定 下个 季度 审查 预算 并 在 周五 之前 发送 草稿 客户 反馈 风险 的 负责人', '', '。'],
  ['اتفق الفريق على مراجعة الميزانية في الربع القادم وإرسال المسودة إلى العميل قبل الجمعة', ' ', '. '],
  ['टीम ने अगली तिमाही के बजट की समीक्षा और शुक्रवार से पहले मसौदा भेजने का फैसला किया 🎉', ' ', '। '],
].map(([words, space, stop]) => ({ words: words!.split(' '), space: space!, stop: stop! }));

const SENTENCES_A_LANGUAGE = 2000;

/** The bytes that a text takes inside a JSON string. */
const jsonBytes = (text: string): number => Buffer.byteLength(JSON.stringify(text)) - 2;

const START = Date.UTC(2026, 2, 14);
const APART_MS = 100;

export interface Uploads {
  seed?: string;
  parts?: number;
  /** All but one upload in fifty are ready with their last part, and so are announced. Otherwise all stay pending. */
  settling?: boolean;
  /** Each event goes at random to one of this many groups, and so to one of as many keys. */
  groups?: number;
}

/**
 * An endless, repeatable stream of `note.created` events whose bodies have exactly this many bytes. They
 * are the parts of uploads, each upload in one language. Streams with different seeds share no event id.
 */
export function* noteEvents(
  bytes: number,
  { seed = 'hooklog', parts = 77, settling = false, groups }: Uploads = {},
): Generator<BenchEvent, never> {
  const hash = (text: string) => createHash('md5').update(`${seed}/${bytes}/${text}`).digest('hex');
  let state = parseInt(hash('text').slice(0, 7), 16) + 1;
  const random = (below: number) => (state = (state * 48_271) % 2_147_483_647) % below;
  const pick = <T>(items: T[]) => items[random(items.length)]!;
  const corpora = LANGUAGES.map(({ words, space, stop }) => ({
    words,
    sentences: Array.from({ length: SENTENCES_A_LANGUAGE }, () => {
      const sentence = Array.from({ length: 4 + random(12) }, () => pick(words)).join(space);
      const text = sentence + stop + (random(6) ? '' : '\n\n');
      return { text, size: jsonBytes(text) };
    }),
  }));

  for (let id = 1; ;) {
    const { words, sentences } = pick(corpora);
    const [group, name] = [hash(`group ${id}`), [...pick(words)].slice(0, 4).join('')];
    const status = settling && random(50) > 0 ? 'ready' : 'pending';
    for (let part = 1; part <= parts; part++, id++) {
      const summary = bytes >= 1024 ? pick(sentences).text : '';
      const { body } = created(
        {
          id,
          group_id: groups ? hash(`group ${random(groups)}`) : group,
          title: `${name} (${part}/${parts})`,
          summary,
          status,
          content: '',
        },
        { timestamp: new Date(START + id * APART_MS).toISOString() },
      );
      let room = bytes - Buffer.byteLength(JSON.stringify(body));
      while (room > 0) {
        const { text, size } = pick(sentences);
        body.data.content += size <= room ? text : cut(text, room);
        room -= size;
      }
      yield { id: `msg_${hash(`event ${id}`).slice(0, 24)}`, body: Buffer.from(JSON.stringify(body)) };
    }
  }
}

/** The start of the text, in whole characters, filled with dots to take exactly this many bytes in JSON. */
function cut(text: string, room: number): string {
  let end = 0;
  for (const character of text) {
    const size = jsonBytes(character);
    if (size > room) break;
    room -= size;
    end += character.length;
  }
  return text.slice(0, end) + '.'.repeat(room);
}

export function take<T>(stream: Iterator<T, never>, count: number): T[] {
  return Array.from({ length: count }, () => stream.next().value);
}
