import type { Table } from '../../../lib/store/table.js';

export interface PageRow {
  source: string;
  /** The id as `indexKey` gives it. */
  page_key: string;
  id: string;
  /** With the timestamp and id of the event that said so. */
  workspace_id: string | null;
  workspace_time: number | null;
  workspace_event: string | null;
  /** Likewise. */
  trashed: number;
  trashed_time: number | null;
  trashed_event: string | null;
  first_activity: number | null;
  last_activity: number | null;
  comments: number;
}

export const pages: Table<PageRow> = {
  name: 'pages',
  columns: {
    source: 'text',
    page_key: 'text',
    id: 'text',
    workspace_id: 'text?',
    workspace_time: 'real?',
    workspace_event: 'text?',
    trashed: 'int',
    trashed_time: 'real?',
    trashed_event: 'text?',
    first_activity: 'real?',
    last_activity: 'real?',
    comments: 'int',
  },
  key: ['source', 'page_key'],
};

/** A comment that has been counted. */
export interface CommentRow {
  source: string;
  /** Its page's id and its own, as `indexKey` gives them. */
  comment_key: string;
}

export const comments: Table<CommentRow> = {
  name: 'page_comments',
  columns: { source: 'text', comment_key: 'text' },
  key: ['source', 'comment_key'],
};
