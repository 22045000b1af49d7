/** The answers of `/api/v1`, as far as the console reads them. */

export interface List<Item> {
  items: Item[];
  next_cursor: string | null;
}

export interface Rebuild {
  generation: number;
  started_at: string;
  done: number;
  total: number;
  problem: string | null;
}

export interface Consumer {
  name: string;
  state: 'running' | 'waiting' | 'gap' | 'stopped';
  problem: string | null;
  lag: number;
  dead_letters: number;
  generation: number;
  version: number;
  rebuild: Rebuild | null;
}

export interface Status {
  caught_up: boolean;
  consumers: Consumer[];
}

export interface Source {
  name: string;
  kind: string;
  url: string | null;
  last_event_at: string | null;
}

export interface Activity {
  since: string;
  until: string;
  step_seconds: number;
  sources: { name: string; events: number[]; rejections: number[] }[];
}

export interface DeadLetter {
  consumer: string;
  source: string | null;
  event_id: string | null;
  type: string | null;
  reason: string;
  partition: number;
  offset: number;
  failed_at: string;
}

export type UploadState = 'pending' | 'ready' | 'partial' | 'failed' | 'deleted';
export type UploadCounts = Record<UploadState | 'stuck', number>;
export type PartStatus = 'ready' | 'pending' | 'failed' | 'deleted';

export interface Upload extends Record<PartStatus | 'missing', number> {
  group_id: string;
  title: string | null;
  state: UploadState;
  stuck: boolean;
  expected: number | null;
  last_event_at: string | null;
}

export interface Part {
  id: number;
  part: number | null;
  status: PartStatus;
}

export interface Note {
  id: number;
  title: string | null;
  summary: string | null;
  content: string | null;
  created_at: string | null;
  origin: string | null;
  status: PartStatus;
  group_id: string | null;
}

export interface Subscription {
  id: string;
  name: string;
  source: string;
  url: string;
  status: 'pending' | 'active' | 'paused' | 'failed';
  consecutive_failures: number;
  last_error: string | null;
  backlog: number;
}
