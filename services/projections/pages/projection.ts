import type { Consumer } from '../../../lib/consumer/consumer.js';
import { pageFact, type PageFact } from '../../../lib/providers/page-facts.js';
import { indexKey } from '../../../lib/store/text.js';
import { Rows } from '../rows.js';
import { blankPage, fold } from './fold.js';
import { comments, pages, type CommentRow, type PageRow } from './tables.js';

/** What AnyNote's events say of each page. */
export const pagesProjection: Consumer<PageFact> = {
  name: 'pages',
  version: 1,
  tables: [pages, comments],
  understand: pageFact,

  async apply(facts, { tx, table }) {
    const pageRows = new Rows<string, PageRow>(({ page_key }) => page_key, blankPage);
    const commentRows = new Rows<string, CommentRow>(
      ({ comment_key }) => comment_key,
      (source, comment_key) => ({ source, comment_key }),
    );
    const pageOf = ({ source, pageId }: PageFact): PageRow => pageRows.at(source, indexKey(pageId));
    const commentOf = ({ source, pageId, commentId }: PageFact): CommentRow =>
      commentRows.at(source, indexKey(JSON.stringify([pageId, commentId])));
    const commenting = facts.filter(({ commentId }) => commentId !== undefined);

    facts.forEach(pageOf);
    commenting.forEach(commentOf);
    await pageRows.load(tx, table(pages));
    const counted = new Set(await commentRows.load(tx, table(comments)));

    for (const fact of facts) fold(pageOf(fact), fact);
    // Comments are counted, and not their events: after an accepted gap an event can come a second time.
    for (const fact of commenting) {
      if (!counted.has(commentOf(fact))) pageOf(fact).comments++;
      counted.add(commentOf(fact));
    }

    await pageRows.save(tx, table(pages));
    await tx.write(table(comments), commentRows.all(), 'keep');
  },
};
